from annotation.items import NewItem, store_items
from annotation.models import Item
from calibration.handoff.models import Certificate, MachineLabel
from calibration.handoff.watching import stop_on_drift
from tests.calibration import simulation as sim
from tests.calibration.test_handoff import certified, manager, on  # noqa: F401
from tests.judging.scenes import F, S, add_labelled, add_verdicts


def resend(project, names, **fields):
    store_items(project, [NewItem(name, fields) for name in names])


def test_production_figures_compare_only_what_was_said_of_the_same_text(project, configure, person):
    configure(audit={"share": 1})
    reader = person()

    def compared():
        figures = reader.api.get(project.url("api-estimates")).json()["outcome"]
        return figures["n_audit"], figures["accuracy"]["n"], figures["accuracy"]["value"]

    add_labelled(project, [S, F] * 10)
    add_verdicts(project, [S, F] * 10)
    last = Item.objects.order_by("audit_draw").last()
    other = sim.OTHER[last.gold.get().value]
    resend(project, [last.external_id], text="Another task.")
    assert compared() == (19, 19, 1)
    assert "1 audited item</a> changed" in reader.client.get(project.url("estimates")).text
    sim.import_labels(project, [sim.NewLabel(last.pk, reader.member.pk, {"outcome": other})])
    assert compared() == (20, 19, 1)


def test_only_a_change_of_text_takes_an_item_back_from_the_judge(project, manager, on):  # noqa: F811
    settled = Item.objects.filter(settled=True, audit_member=True, labelled=0).order_by("pk")
    changed, alike = settled[:2]
    resend(project, [changed.external_id], text="Another task.")
    resend(project, [alike.external_id], reference="A hidden field")
    assert (changed in settled.all(), alike in settled.all()) == (False, True)
    # A label that comes before the hand-off has caught up does not test its decision on the earlier text.
    sim.label(project, manager.person.member, [changed])
    stop_on_drift(project)
    assert Certificate.objects.get(active=True).checks == 0
    assert manager.status()["settled"] == on["settled"] - 1
    assert list(MachineLabel.objects.filter(item__in=[changed, alike]).values_list("pk", flat=True)) == [
        alike.pk
    ]
