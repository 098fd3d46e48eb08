"""The REST twins of the managers' pages."""

from collections import defaultdict
from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel, Field
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import extensions
from annotation.blindness import expose_answers, expose_fields
from annotation.filters import filter_items, filter_names
from annotation.items import item_named
from annotation.manage.actions import (
    MAX_DELETED,
    decide,
    delete_chosen,
    dismiss_flags,
    keep_labels,
    set_review_next,
)
from annotation.manage.adjudication import awaiting_decision
from annotation.manage.agreement import SchemeAgreement, agreement_between_people
from annotation.manage.browser import record_listing, signals_without_models
from annotation.manage.overview import Summary, summary_of
from annotation.manage.people import PersonProgress, progress_by_person
from annotation.models import Gold, Item, Label
from annotation.review.models import Flag
from jobs.progress import progress_of
from tenancy.api import PAGING, PAGING_NAMES, Body, Page, ProjectAPIView
from tenancy.roles import Permission

FILTERING = [OpenApiParameter(each.param, str, description=each.label) for each in extensions.item_filters]


class ItemSummary(BaseModel):
    id: str
    title: str
    arrived_at: datetime
    badge: str | None = Field(description="Leaves out what a judge or a learned model caused.")
    labelled_by: int
    waiting: bool
    review_next: bool
    audit_member: bool
    gold: dict[str, Any] = Field(description="By scheme; null on a tie.")
    flags: list[str] = Field(description="The reasons of open flags.")


class LabelRevision(BaseModel):
    id: int
    item: str
    annotator: str
    answers: dict[str, Any]
    note: str
    lane: str
    seconds: float | None
    blind: bool
    saw_verdict: bool
    saw_badge: bool
    is_current: bool
    outdated: bool = Field(description="A resend has since changed what the item displays.")
    created_at: datetime


class WholeItem(ItemSummary):
    data: dict[str, Any]
    signals: dict[str, Any]
    labels: list[LabelRevision]


def summaries(items: list[Item]) -> list[dict[str, Any]]:
    gold: dict[int, dict[str, Any]] = defaultdict(dict)
    for item_id, scheme, value in Gold.objects.filter(item__in=items).values_list(
        "item_id", "scheme", "value"
    ):
        gold[item_id][scheme] = value
    flags = defaultdict(list)
    for item_id, reason in Flag.objects.filter(item__in=items, resolved_at=None).values_list(
        "item_id", "reason"
    ):
        flags[item_id].append(reason)
    return [
        {
            "id": item.external_id,
            "title": item.title,
            "arrived_at": item.arrived_at,
            "badge": item.blind_badge or None,
            "labelled_by": item.labelled,
            "waiting": item.is_waiting,
            "review_next": item.review_next,
            "audit_member": item.audit_member,
            "gold": gold[item.pk],
            "flags": flags[item.pk],
        }
        for item in items
    ]


def revision(label: Label) -> dict[str, Any]:
    item = label.item
    derived = {
        "item": item.external_id,
        "annotator": label.annotator.name,
        "outdated": not item.displays(label.content_id),
    }
    return {
        name: derived[name] if name in derived else getattr(label, name)
        for name in LabelRevision.model_fields
    }


class ItemList(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(operation_id="items_list", parameters=[*PAGING, *FILTERING], responses=Page[ItemSummary])
    def get(self, request: Request) -> Response:
        """Items in order of arrival, filtered as in the item browser."""

        def describe(items: list[Item]) -> list[dict[str, Any]]:
            record_listing(self.access, request.query_params, items)
            return summaries(items)

        chosen = filter_items(self.access, request.query_params, besides=PAGING_NAMES)
        return self.page(chosen, describe, besides=filter_names())


class ItemDetail(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(responses=WholeItem)
    def get(self, request: Request, item: str) -> Response:
        """One item with its whole payload and every revision of its labels."""
        found = item_named(item)
        expose_answers(self.access, [found])
        expose_fields(self.access, found, found.content.data)
        labels = [revision(label) for label in found.labels.select_related("annotator").order_by("pk")]
        whole = {"data": found.content.data, "signals": signals_without_models(found), "labels": labels}
        return Response(summaries([found])[0] | whole)


class LabelList(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(operation_id="labels_list", parameters=PAGING, responses=Page[LabelRevision])
    def get(self, request: Request) -> Response:
        """Every revision of every label, oldest first."""

        def describe(labels: list[Label]) -> list[dict[str, Any]]:
            expose_answers(self.access, [label.item for label in labels])
            return [revision(label) for label in labels]

        return self.page(Label.objects.select_related("item", "annotator"), describe)


class ChosenItems(Body):
    items: list[str] = Field(max_length=MAX_DELETED, description="The items' ids.")

    def rows(self) -> QuerySet[Item]:
        return Item.objects.filter(external_id__in=self.items)


class ReviewNextBody(ChosenItems):
    review_next: bool = Field(True, description="False puts the items back in their places.")


class ItemsAffected(BaseModel):
    items: int
    progress_url: str | None = None


class ReviewNext(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=ReviewNextBody, responses=ItemsAffected)
    def post(self, request: Request) -> Response:
        """Put items that still lack labels at the front of the queue."""
        body = self.body(ReviewNextBody)
        return Response(ItemsAffected(items=set_review_next(self.access, body.rows(), body.review_next)))


class KeptLabels(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=ChosenItems, responses=ItemsAffected)
    def post(self, request: Request) -> Response:
        """Count the labels of items that a resend has changed, where the change makes no difference."""
        return Response(ItemsAffected(items=keep_labels(self.access, self.body(ChosenItems).rows())))


class Deletions(ProjectAPIView):
    permissions = {"POST": Permission.MANAGE}

    @extend_schema(request=ChosenItems, responses=ItemsAffected)
    def post(self, request: Request) -> Response:
        """Delete items with their labels, gold and verdicts. Over 500 are deleted in the background."""
        deleted, job = delete_chosen(self.access, self.body(ChosenItems).rows())
        return Response(
            ItemsAffected(items=deleted, progress_url=progress_of(job).progress_url if job else None)
        )


class DecisionBody(Body):
    item: str
    answers: dict[str, Any] | None = Field(None, description="Without them, the item's flags are dismissed.")
    note: str = ""


class Adjudications(ProjectAPIView):
    permissions = {"GET": Permission.READ, "POST": Permission.MANAGE}

    @extend_schema(operation_id="adjudications_list", parameters=PAGING, responses=Page[ItemSummary])
    def get(self, request: Request) -> Response:
        """Ties and flagged items that wait for a manager."""

        def describe(items: list[Item]) -> list[dict[str, Any]]:
            expose_answers(self.access, items)
            return summaries(items)

        return self.page(awaiting_decision(self.access.project), describe)

    @extend_schema(request=DecisionBody, responses=ItemSummary)
    def post(self, request: Request) -> Response:
        """Set an item's gold, and close its flags."""
        body = self.body(DecisionBody)
        item = item_named(body.item)
        if body.answers is None:
            dismiss_flags(item)
        else:
            decide(self.access, item, body.answers, body.note)
        item.refresh_from_db()
        expose_answers(self.access, [item])
        return Response(summaries([item])[0])


class AnnotatorsReport(BaseModel):
    people: list[PersonProgress]
    agreement: list[SchemeAgreement]


class Annotators(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(responses=AnnotatorsReport)
    def get(self, request: Request) -> Response:
        """Each person's progress and pace, and how far people agree."""
        project = self.access.project
        return Response(
            {"people": progress_by_person(project), "agreement": agreement_between_people(project)}
        )


class ProjectSummary(BaseModel):
    org: str
    project: str
    name: str
    archived: bool
    counts: Summary


class ProjectDetail(ProjectAPIView):
    permissions = {"GET": Permission.READ}

    @extend_schema(operation_id="summary", responses=ProjectSummary)
    def get(self, request: Request) -> Response:
        """The counts on the project's overview page."""
        project = self.access.project
        names = {"org": project.organisation.slug, "project": project.slug, "name": project.name}
        return Response(
            names | {"archived": bool(project.archived_at), "counts": asdict(summary_of(project))}
        )
