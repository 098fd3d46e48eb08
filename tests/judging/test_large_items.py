import tracemalloc

from annotation import items
from judging.imports import import_verdicts
from judging.models import Prediction
from tests.judging.runs import add_items

SIZE = 200_000


def test_verdicts_on_large_items_are_imported_without_holding_them_all(project, monkeypatch):
    monkeypatch.setattr(items, "READ_BYTES", SIZE)
    add_items(project, 60, label=None, data=lambda n: {"text": "x" * (SIZE if n % 6 else 10)})
    rows = [{"item": f"t{n}", "judge": "j", "scheme": "outcome", "samples": ["success"]} for n in range(60)]
    import_verdicts(project, rows[:1])
    tracemalloc.start()
    try:
        assert import_verdicts(project, rows).created == 59
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 20 * SIZE
    assert (
        Prediction.objects.filter(length__gt=SIZE, item__signals__judge__outcome__label="success").count()
        == 50
    )
