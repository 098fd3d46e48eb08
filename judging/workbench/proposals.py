"""Automatic improvements. Each is scored on items that it did not learn from, and offered."""

from django.db import transaction

from annotation.settings import TaskSettings
from jobs.models import Job, Status
from jobs.runner import Outcome, cancel_job, finish, start_job
from judging.connections import NoModel
from judging.engine.ask import ask
from judging.engine.budget import check_budget
from judging.models import PromptVersion
from judging.runs.start import estimate_run, start_run
from judging.settings import JudgeSettings
from judging.versions import current_version, is_outdated, make_current, vary
from judging.workbench import suggestion
from judging.workbench.examples import MOST_EXAMPLES, as_examples, labelled_examples, mistakes
from judging.workbench.models import Method, Proposal
from tenancy.access import Access
from tenancy.activity import log_activity
from tenancy.errors import Conflict, Refused
from tenancy.models import Member

SUGGEST = "suggest-rubric"
EXAMPLES = 5


class NothingToLearn(Refused):
    code = "nothing_to_learn"


@transaction.atomic
def propose(
    access: Access,
    scheme_name: str,
    method: Method,
    *,
    examples: int = EXAMPLES,
    max_items: int | None = None,
) -> Proposal:
    """Start an attempt from the current version. Asking again returns the attempt that is still open."""
    project, scheme = access.project, TaskSettings.of(access.project).scheme(scheme_name)
    if JudgeSettings.of(project).model is None:
        raise NoModel(project)
    if (base := current_version(project, scheme.name)) is None:
        raise NothingToLearn("The judge has not been run yet. Run a rubric first.")
    if method is Method.FEW_SHOT:
        chosen = labelled_examples(project, scheme, examples)
        if not chosen:
            raise NothingToLearn("Examples need at least two labelled items outside the audit sample.")
        note = f"{len(chosen)} labelled items as examples"
        version = vary(base, examples=chosen, origin=method, author=access.member, note=note)
    elif not (wrong := mistakes(base, scheme, examples)):
        raise NothingToLearn(
            "The current version has no disagreement outside the audit sample to learn from."
        )
    elif method is Method.AUTOCALIBRATE:
        added = as_examples(project, [(pair.item_id, pair.gold) for pair in wrong])
        note = f"{len(added)} of the judge's mistakes as examples"
        chosen = [*base.examples, *added][-MOST_EXAMPLES:]
        version = vary(base, examples=chosen, origin=method, author=access.member, note=note)
    else:
        version = None
    if version == base:
        raise NothingToLearn("The current version already has these examples.")
    return _open(access, method, base, version, max_items)


def _open(
    access: Access, method: Method, base: PromptVersion, version: PromptVersion | None, max_items: int | None
) -> Proposal:
    project = access.project
    earlier = Proposal.objects.filter(method=method, base=base, state=Proposal.State.OPEN)
    running = earlier.filter(job__status=Status.RUNNING).select_related("job")
    if twin := (running.filter(version=version) if version else running).first():
        return twin
    for superseded in earlier.select_related("job"):
        _close(superseded, Proposal.State.DISMISSED)
    proposal = Proposal.objects.create(project=project, method=method, base=base, version=version)
    if version:
        _score(proposal, max_items, access.member)
    else:
        params = {"proposal": proposal.pk, "max_items": max_items}
        _check_scoring_is_affordable(base, max_items)
        proposal.job = start_job(project, SUGGEST, params, total=1, actor=access.member)
        proposal.save(update_fields=["job"])
    return proposal


def _check_scoring_is_affordable(base: PromptVersion, max_items: int | None) -> None:
    """A suggestion that could not then be scored is not worth paying for."""
    with transaction.atomic():
        unjudged = vary(base, rubric=f"{base.rubric} …")
        check_budget(base.project, estimate_run(base.project, [unjudged], max_items=max_items))
        transaction.set_rollback(True)


def _score(proposal: Proposal, max_items: int | None, actor: Member | None) -> None:
    """The base is run too, so that both have judged the same items. Its stored verdicts cost nothing."""
    assert proposal.version
    base = proposal.base
    cannot_run = base.imported or is_outdated(base, proposal.project)
    versions = [proposal.version] if cannot_run else [base, proposal.version]
    proposal.job = start_run(proposal.project, versions, max_items=max_items, actor=actor)
    proposal.save(update_fields=["job"])


def suggest_step(job: Job) -> Outcome:
    """Have the model write a rubric, then hand over to the run that scores it."""
    proposal = Proposal.objects.filter(pk=job.params["proposal"], job=job).first()
    if proposal is None:
        return finish()
    if proposal.version is None:
        base = proposal.base
        scheme = TaskSettings.of(job.project).scheme(base.scheme)
        wrong = mistakes(base, scheme, suggestion.most_mistakes(JudgeSettings.of(job.project).model))
        reply = ask(job, suggestion.prompt(job.project, scheme, base.rubric, wrong), suggestion.SCHEMA)
        if isinstance(reply, Outcome):
            return reply
        rubric, summary = suggestion.read(reply)
        learned = [pair.item_id for pair in wrong]
        version = vary(
            base,
            rubric=rubric,
            learned_from=learned,
            origin=Method.SUGGESTION,
            author=job.started_by,
            note=summary,
        )
        if version == base:
            raise Refused("The model left the rubric as it was.")
        proposal.version, job.done = version, 1
        proposal.save(update_fields=["version"])
    with transaction.atomic():
        # The manager may have cancelled or dismissed it while the model was writing.
        if Job.objects.select_for_update().filter(pk=job.pk, status=Status.RUNNING).exists():
            _score(proposal, job.params["max_items"], job.started_by)
    return finish()


@transaction.atomic
def accept(access: Access, proposal: Proposal) -> None:
    if proposal.version is None or not proposal.is_scored:
        raise Conflict("This proposal has not been scored yet.")
    make_current(proposal.version, access.member)
    _close(proposal, Proposal.State.ACCEPTED)


@transaction.atomic
def dismiss(access: Access, proposal: Proposal) -> None:
    """Its version stays in the history."""
    if proposal.state == Proposal.State.OPEN:
        _close(proposal, Proposal.State.DISMISSED)
        summary = f"Dismissed “{proposal.get_method_display()}” for {proposal.base.scheme}"
        log_activity(access.project, access.member, "proposal.dismissed", summary)


def _close(proposal: Proposal, state: Proposal.State) -> None:
    if proposal.job:
        cancel_job(proposal.job)
    proposal.state = state
    proposal.save(update_fields=["state"])
