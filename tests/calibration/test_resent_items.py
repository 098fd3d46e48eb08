from annotation.items import NewItem, store_items
from annotation.models import Item
from calibration.handoff.models import Certificate, MachineLabel
from calibration.handoff.watching import stop_on_drift
from tests.calibration import simulation as sim
from tests.calibration.test_handoff import JUDGES, TERMS, TRAFFIC, certified, manager, on  # noqa: F401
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


def sample_after_changing(project, reader, places):
    members = list(Item.objects.filter(audit_member=True).order_by("audit_draw"))
    resend(project, [members[place].external_id for place in places], text="Another task.")
    return reader.api.get(project.url("api-estimates")).json()["outcome"]


def test_a_few_changed_members_are_non_response_and_leave_the_rest_in_the_sample(project, person):
    reader = person()
    sim.arrive(project, range(600))
    sim.audit(project, reader.member, 100)
    before = sample_after_changing(project, reader, [])["rates"]["success"]
    found = sample_after_changing(project, reader, [0, 7])
    assert (found["n_audit"], found["n_not_covered"], found["non_response"]["other"]) == (98, 0, 2)
    rate = found["rates"]["success"]
    assert rate["high"] - rate["low"] > before["high"] - before["low"]
    assert rate["low"] < before["value"] < rate["high"]


def test_after_most_members_change_the_sample_grows_again_from_the_start(project, person):
    reader = person()
    sim.arrive(project, range(600))
    sim.audit(project, reader.member, 100)
    sample_after_changing(project, reader, range(100))
    sim.audit(project, person().member, 30)
    found = sample_after_changing(project, reader, [])
    assert (found["n_audit"], found["non_response"]["share"]) == (30, 0)


def test_certifying_waits_for_a_changed_member_and_keeps_its_checkpoint(project, manager, person):  # noqa: F811
    sim.judge(project, TRAFFIC, JUDGES)
    manager.audit(200)
    first = Item.objects.filter(audit_member=True, rule="").earliest("audit_draw")
    resend(project, [first.external_id], text="Another task.")
    sim.judge(project, [first.external_id[1:]], JUDGES)
    status = manager.call("put", "api-handoff", TERMS)
    assert (status["certificate"], status["audit_labels"] >= 150) == (None, True)
    assert "A resend changed 1 of" in status["obstacle"]
    sim.label(project, person().member, [first])
    assert manager.status()["state"] == "certified"


def test_a_skip_of_the_earlier_text_does_not_count_against_the_judge(project, manager, on):  # noqa: F811
    item = Item.objects.filter(settled=True, audit_member=True, labelled=0).latest(
        "machine_label__confidence"
    )
    sim.skip_all(project, manager.person.member, [item])
    stop_on_drift(project)
    assert Certificate.objects.get(active=True).wrong == 1
    resend(project, [item.external_id], text=f"Task {item.external_id}, with its late span")
    sim.judge(project, [item.external_id[1:]], JUDGES)
    assert manager.status()["settled"] == on["settled"]
    assert Certificate.objects.get(active=True).wrong == 0
