"""What the judge adds to the overview, the item browser and an item's page."""

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.blindness import expose
from annotation.extensions import ItemFilter
from annotation.filters import label_choices, scheme_and_label
from annotation.models import Exposure, Gold, Item, on_display
from annotation.settings import TaskSettings
from judging.alignment.report import build_reports, listed_version, reported_schemes, version_numbers
from judging.models import Prediction
from judging.versions import current_version, current_versions, listed_versions
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.models import Project

MOST_VERDICTS_SHOWN = 20
# With more, the overview shows each large version's last count.
FEW_SCHEMES = 10


def overview_panel(access: Access) -> SafeString | None:
    if not (schemes := reported_schemes(access.project)):
        return None
    context = {
        "access": access,
        "project": access.project,
        "reports": build_reports(access.project, schemes, brief=True, hurried=len(schemes) > FEW_SCHEMES),
    }
    return render_to_string("judging/alignment/overview.html", context)


def has_kappa(project: Project) -> bool:
    """Whether a current version has judged an item with gold."""
    gold = Gold.objects.filter(item=OuterRef("item"), scheme=OuterRef("version__scheme"))
    current = current_versions(project).values()
    return Prediction.objects.filter(Exists(gold), on_display(), version__in=current).exists()


def item_panel(access: Access, item: Item) -> SafeString | None:
    """Every version's verdict, the current ones first."""
    project = access.project
    numbers = version_numbers(listed_versions(project).values_list("pk", "scheme"))
    schemes = {scheme.name: scheme for scheme in TaskSettings.of(project).annotation_schemes}
    found = Prediction.objects.filter(item=item, version__in=numbers, version__scheme__in=schemes)
    current = {version.pk for version in current_versions(project).values()}
    predictions = sorted(
        found.select_related("version").defer("version__examples"),
        key=lambda each: (each.version_id not in current, -each.version_id),
    )
    if not predictions:
        return None
    expose(access, [item.pk], Exposure.Kind.VERDICT)
    rows = [
        {
            "prediction": each,
            "name": f"v{numbers[each.version_id]}",
            "label": schemes[each.version.scheme].describe(each.value),
            "is_current": each.version_id in current,
            "is_outdated": not item.displays(each.content_id),
        }
        for each in predictions[:MOST_VERDICTS_SHOWN]
    ]
    context = {"project": project, "rows": rows, "several_schemes": len(schemes) > 1}
    return render_to_string("judging/alignment/item_panel.html", context)


def _judged_as(access: Access, items: QuerySet[Item], value: str) -> QuerySet[Item]:
    scheme, label = scheme_and_label(access.project, value, "judge")
    version = current_version(access.project, scheme.name)
    said = Prediction.objects.filter(
        on_display(), version=version, item=OuterRef("pk"), value=scheme.clean(label)
    )
    return items.filter(Exists(said))


def _judged_by(access: Access, items: QuerySet[Item], public_id: str) -> QuerySet[Item]:
    return items.filter(
        Exists(Prediction.objects.filter(version=listed_version(public_id), item=OuterRef("pk")))
    )


VERDICT_STATES = {"disagrees": "Disagrees with people", "abstained": "Abstained", "none": "Not judged"}


def _with_verdict(access: Access, items: QuerySet[Item], state: str) -> QuerySet[Item]:
    current = Prediction.objects.filter(
        on_display(), version__in=current_versions(access.project).values(), item=OuterRef("pk")
    )
    other_gold = Q(item__gold__scheme=F("version__scheme")) & (
        Q(item__gold__value__lt=F("value")) | Q(item__gold__value__gt=F("value"))
    )
    conditions = {
        "disagrees": Q(Exists(current.filter(other_gold)), audit_member=False),
        "abstained": Q(Exists(current.filter(value__isnull=True))),
        "none": Q(~Exists(current)),
    }
    if state not in conditions:
        raise Refused(f"verdict should be one of {', '.join(VERDICT_STATES)}.")
    return items.filter(conditions[state])


FILTERS = [
    ItemFilter("judge", "Judge said", _judged_as, label_choices, reveals_verdict=True),
    ItemFilter("verdict", "Verdict", _with_verdict, lambda project: list(VERDICT_STATES.items()), True),
    ItemFilter("version", "Judged by", _judged_by),
]
