"""The managers' pages for Langfuse, and its panels on other pages."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.models import Item
from ingestion.langfuse import sources, writeback
from ingestion.langfuse.forms import BackfillForm, SourceForm, WritebackForm, mapping_forms
from ingestion.langfuse.models import LangfuseSource, RemoteTrace
from ingestion.langfuse.scores import ScoreReading
from ingestion.langfuse.status import MOST_WAITING, statuses, writeback_status
from ingestion.spans.scores import mapping_for
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.roles import Permission
from tenancy.views import manager_page, project_view


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def source_list(request: HttpRequest, access: Access) -> HttpResponse:
    project = access.project
    context = {"access": access, "sources": statuses(project), "most_waiting": MOST_WAITING}
    if request.headers.get("HX-Request") and request.method == "GET":
        return render(request, "ingestion/langfuse/sources.html", context)
    if "retry" in request.POST:
        messages.success(request, f"{writeback.retry_outbox():,} scores will be sent again.")
        sources.poll_all()
        return redirect(project.url("langfuse"))
    outbox = writeback_status(project)
    form = WritebackForm(request.POST or None, initial=outbox.settings.model_dump())
    if form.is_valid():
        sources.configure_writeback(project, form.cleaned_data, actor=access.member)
        messages.success(request, f"The write-back is {'on' if form.cleaned_data['enabled'] else 'off'}.")
        return redirect(project.url("langfuse"))
    context |= {"outbox": outbox, "form": form}
    return manager_page(request, "ingestion/langfuse/list.html", context, title="Langfuse")


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def source_form(request: HttpRequest, access: Access, source: int | None = None) -> HttpResponse:
    project = access.project
    found = None if source is None else sources.source_numbered(source)
    form = SourceForm(request.POST or None, found)
    testing, server = "test" in request.POST, None
    if form.is_valid():
        try:
            if testing:
                server = sources.try_source(project, found, form.changes(), actor=access.member)
            else:
                sources.save_source(project, found, form.changes(), actor=access.member)
                messages.success(request, "The source is saved." if found else "The source is added.")
                return redirect(project.url("langfuse"))
        except Refused as refusal:
            form.add_error(None, str(refusal))
    if testing:
        return render(request, "ingestion/langfuse/test.html", {"form": form, "server": server})
    context = {
        "access": access,
        "form": form,
        "source": found,
        "backfill": BackfillForm(auto_id="backfill_%s"),
    }
    title = str(found) if found else "Add a source"
    return manager_page(
        request, "ingestion/langfuse/source.html", context, title=title, status=422 if form.errors else 200
    )


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def source_action(request: HttpRequest, access: Access, source: int) -> HttpResponse:
    found, actor = sources.source_numbered(source), access.member
    try:
        match request.POST.get("action"):
            case "poll":
                sources.poll_now(found)
            case "pause" | "resume" as action:
                sources.save_source(access.project, found, {"paused": action == "pause"}, actor=actor)
            case "backfill":
                if not (form := BackfillForm(request.POST)).is_valid():
                    raise Refused("Choose the date to read from.")
                sources.backfill(found, form.cleaned_data["since"], actor=actor)
                messages.success(request, "The backfill has started.")
            case "remove":
                sources.remove_source(found, actor=actor)
                messages.success(request, "The source is removed. Its items stay.")
    except Refused as refusal:
        messages.error(request, str(refusal))
    return redirect(access.project.url("langfuse"))


@project_view(Permission.MANAGE, post=Permission.MANAGE)
def score_mapping(request: HttpRequest, access: Access, source: int) -> HttpResponse:
    found, problem = sources.source_numbered(source), ""
    forms = mapping_forms(request.POST or None, access.project, found)
    if forms.is_valid():
        try:
            scores = [form.mapping() for form in forms if form.cleaned_data]
            sources.save_source(access.project, found, {"scores": scores}, actor=access.member)
        except Refused as refusal:
            problem = str(refusal)
        else:
            messages.success(
                request, "The mapping is saved. Traces that are here already are being ranked again."
            )
            return redirect(access.project.url("langfuse"))
    rows = [(form, found.score_names.get(form["name"].value())) for form in forms]
    context = {"access": access, "source": found, "forms": forms, "rows": rows, "problem": problem}
    status = 422 if forms.is_bound else 200
    return manager_page(request, "ingestion/langfuse/scores.html", context, title="Scores", status=status)


def item_panel(access: Access, item: Item) -> SafeString | None:
    traces = RemoteTrace.objects.filter(
        source__in=LangfuseSource.objects.all(), trace_id=item.external_id, stored=True
    )
    trace = traces.select_related("source").defer("source__secret_key").first()
    if trace is None:
        return None
    source = trace.source
    # Showing what an evaluator said would end the viewer's blindness.
    scores = [
        score
        for score in ScoreReading(source, [trace.trace_id]).of(trace.trace_id)
        if not score.by_evaluator
        and mapping_for(score.name, source.settings.scores).use not in ("verdict", "ignore")
    ]
    return render_to_string(
        "ingestion/langfuse/item.html", {"url": source.link_to(trace.trace_id), "scores": scores}
    )


def overview_panel(access: Access) -> SafeString | None:
    """A source that has stopped must not go unnoticed."""
    troubled = [
        source for source in statuses(access.project) if source.health in ("stopped", "failing", "behind")
    ]
    context = {"access": access, "project": access.project, "sources": troubled}
    return render_to_string("ingestion/langfuse/trouble.html", context) if troubled else None
