"""What a manager does with a rubric: price it, try it, run it, or go back to an earlier one."""

from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from annotation.models import Gold
from annotation.settings import TaskSettings
from jobs.models import Job
from judging.alignment.pairs import Kind, Selection, pairs_of
from judging.alignment.report import build_report
from judging.engine.estimate import Estimate
from judging.models import Origin, PromptVersion
from judging.runs.start import estimate_run, start_run
from judging.settings import JudgeSettings
from judging.versions import current_version, get_version, make_current, vary
from judging.workbench.examples import labelled_examples
from judging.workbench.models import Trial
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.text import clean_text

TRIAL_ITEMS = 10
MOST_TRIAL_ITEMS = 50
MAX_NOTE_LENGTH = 500
NO_GOLD = "No item has a label to measure the judge against. Label or import some first."


def draft(
    access: Access, scheme: str, rubric: str, note: str = "", base: PromptVersion | None = None
) -> PromptVersion:
    """The version with this rubric and the examples of `base`, which is the current one unless given."""
    project = access.project
    if len(note) > MAX_NOTE_LENGTH:
        raise Refused(f"A version's note has at most {MAX_NOTE_LENGTH} characters.")
    if base and base.scheme != scheme:
        raise Refused(f"{base} is a version of another scheme, {base.scheme}.")
    settings, base = JudgeSettings.of(project), base or current_version(project, scheme)
    changes: dict[str, Any] = {"rubric": rubric, "model": settings.model, "note": note.strip()}
    changes |= {"origin": Origin.EDIT, "author": access.member}
    few_shot = settings.judge_alignment.few_shot
    if few_shot.enabled and not (base and base.examples):
        asked = TaskSettings.of(project).scheme(scheme)
        changes["examples"] = labelled_examples(project, asked, few_shot.max_examples)
    version = vary(base, **changes) if base else get_version(project, scheme, **changes)
    # People often try a rubric first, and explain it only when they run it.
    if note.strip() and not version.note:
        version.note = clean_text(note.strip())
        version.save(update_fields=["note"])
    return version


@transaction.atomic
def price_rubric(access: Access, scheme: str, rubric: str, base: PromptVersion | None = None) -> Estimate:
    """What running it would cost. Nothing is stored."""
    estimate = estimate_run(access.project, [draft(access, scheme, rubric, base=base)])
    transaction.set_rollback(True)
    return estimate


@transaction.atomic
def run_rubric(
    access: Access, scheme: str, rubric: str, note: str = "", base: PromptVersion | None = None
) -> Job:
    """Judge every labelled item. The version becomes current when that is done."""
    if not gold_of(scheme).exists():
        raise Refused(NO_GOLD)
    version = draft(access, scheme, rubric, note, base)
    return start_run(access.project, [version], make_current=True, actor=access.member)


@transaction.atomic
def try_rubric(
    access: Access,
    scheme: str,
    rubric: str,
    note: str = "",
    base: PromptVersion | None = None,
    size: int = TRIAL_ITEMS,
) -> Trial:
    project = access.project
    version, current = draft(access, scheme, rubric, note, base), current_version(project, scheme)
    items = _trial_items(version, current, size)
    if not items:
        only_members = (
            "Every labelled item is in the audit sample, which trials leave alone. Run the rubric instead."
        )
        raise Refused(only_members if gold_of(scheme).exists() else NO_GOLD)
    return Trial.objects.create(
        project=project,
        base=current,
        version=version,
        items=items,
        picked=version != current
        and gold_of(scheme).exclude(item_id__in=[*items, *version.learned_from]).exists(),
        job=start_run(project, [version], item_ids=items, actor=access.member),
    )


def _trial_items(version: PromptVersion, current: PromptVersion | None, size: int) -> list[int]:
    """Half that the current version gets wrong, to see what is fixed, and half to see what breaks."""
    wrong, right = (
        [pair.item_id for pair in pairs_of(current, Selection(kind), limit=size)] if current else []
        for kind in (Kind.DISAGREEMENTS, Kind.AGREEMENTS)
    )
    others = (
        gold_of(version.scheme).filter(item__audit_member=False).exclude(item_id__in=version.learned_from)
    )
    half = (size + 1) // 2
    ranked = [
        *wrong[:half],
        *right,
        *wrong,
        *others.order_by("item_id").values_list("item_id", flat=True)[:size],
    ]
    return [item for item in dict.fromkeys(ranked) if item not in version.learned_from][:size]


def gold_of(scheme: str) -> QuerySet[Gold]:
    return Gold.objects.filter(scheme=scheme, value__isnull=False)


def restore(access: Access, version: PromptVersion) -> None:
    """Make any version in the history current."""
    entry = build_report(access.project, asked=version, brief=True).shown
    if entry and entry.only_tried:
        raise Refused(f"{entry.name} has only been tried on a few items. Run it to make it current.")
    make_current(version, access.member)
