import io
from random import Random

from django.core.management import call_command
from django.utils import timezone

from annotation.models import OPEN, Gold, Item, Label
from ingestion.demo.traffic import simulate_traffic
from judging.models import Prediction
from judging.versions import current_version
from tenancy.scopes import unsafe_open_project


def test_traffic_is_seeded_and_has_flagged_and_silent_failures():
    now = timezone.now()
    cases = simulate_traffic(Random(1), now)
    assert cases == simulate_traffic(Random(1), now)
    kinds = {(case.truth.outcome, case.data["status"]) for case in cases}
    assert {("failure", "error"), ("failure", "ok"), ("success", "error"), ("partial", "ok")} <= kinds


def test_the_demo_has_something_for_every_page_and_loads_once(db):
    call_command("load_demo", stdout=io.StringIO())
    with unsafe_open_project(slug="support-agent") as project:
        labels = Label.objects.count()
        call_command("load_demo", stdout=io.StringIO())
        assert Label.objects.count() == labels
        assert all(
            name.startswith("simulated") for name in Label.objects.values_list("annotator__name", flat=True)
        )
        assert Item.objects.filter(OPEN).count() > 200
        assert Item.objects.filter(OPEN, priority=100).count() > 10
        assert Gold.objects.filter(value__isnull=True).exists()
        assert Item.objects.filter(audit_member=True, has_blind_label=True).count() > 80

        # Worst-first review must paint a darker picture than the audit, as it does in real life.
        reviewed, audited = (
            golds.filter(value="success").count() / golds.count()
            for golds in (Gold.objects.all(), Gold.objects.filter(item__audit_member=True))
        )
        assert reviewed < audited - 0.1

        gold = set(Gold.objects.values_list("item", "value"))
        first, second = (
            len(gold & set(Prediction.objects.filter(version__judge=judge).values_list("item", "value")))
            for judge in ("simulated-judge-v1", "simulated-judge-v2")
        )
        assert 0.6 * len(gold) < first < second < len(gold)
        assert current_version(project, "outcome").judge == "simulated-judge-v2"
