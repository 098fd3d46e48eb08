"""Studies in the item browser and on an item's page."""

from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.utils.safestring import SafeString

from annotation.blindness import expose
from annotation.models import Exposure, Item
from calibration.studies.answers import visible
from calibration.studies.models import Phase, SampledItem, StudyAnswer
from calibration.studies.phases import study_numbered
from tenancy.access import Access
from tenancy.errors import Refused
from tenancy.sql import among
from tenancy.text import as_bigint

MOST_ANSWERS_SHOWN = 60


def _numbers(text: str, count: int, usage: str) -> list[int]:
    parts = text.split(".")
    numbers = [number for number in map(as_bigint, parts) if number is not None]
    if not len(numbers) == len(parts) == count:
        raise Refused(usage)
    return numbers


def in_sample(access: Access, items: QuerySet[Item], text: str) -> QuerySet[Item]:
    [study] = _numbers(text, 1, "study should be a study's id.")
    return items.filter(pk__in=SampledItem.objects.filter(study=study).values("item"))


def in_cell(access: Access, items: QuerySet[Item], text: str) -> QuerySet[Item]:
    """The items behind one count of a confusion matrix."""
    usage = "study_cell should be a link from a study's confusion matrix."
    pk, place, judge, row, column = _numbers(text, 5, usage)
    study = study_numbered(access.project, pk)
    try:
        scheme = study.schemes[place]
        gold, answer = ((scheme.categories or ())[each] for each in (row, column))
    except IndexError:
        raise Refused(usage) from None
    answers = StudyAnswer.objects.filter(study=study, scheme=place, judge=judge, value=answer)
    cell = SampledItem.objects.filter(
        study=study, study__phase=Phase.COMPLETED, gold__contains={scheme.name: gold}
    )
    # In steps: a new study is not in PostgreSQL's statistics, and one join would compare every pair of rows.
    answers = answers.filter(item__in=among(cell.values_list("item", flat=True)))
    return items.filter(pk__in=among(visible(access, answers).values_list("item", flat=True)))


def item_panel(access: Access, item: Item) -> SafeString | None:
    finished = StudyAnswer.objects.filter(item=item, study__phase=Phase.COMPLETED)
    newest = finished.select_related("study").defer("study__report").order_by("-study_id", "scheme", "judge")
    if not (answers := list(visible(access, newest)[:MOST_ANSWERS_SHOWN])):
        return None
    expose(access, [item.pk], Exposure.Kind.VERDICT)
    studies = {answer.study_id: answer.study for answer in answers}
    schemes = {pk: study.schemes for pk, study in studies.items()}
    rows = [
        {
            "study": (study := studies[answer.study_id]),
            "url": access.project.url("study", study.pk),
            "judge": study.settings.judge_names[answer.judge],
            "scheme": schemes[study.pk][answer.scheme].name if len(schemes[study.pk]) > 1 else "",
            "text": "Abstained"
            if answer.value is None
            else schemes[study.pk][answer.scheme].describe(answer.value),
            "answer": answer,
        }
        for answer in answers
    ]
    return render_to_string("studies/item_panel.html", {"rows": rows})
