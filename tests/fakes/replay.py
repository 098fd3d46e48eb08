"""An answer for FakeModel that replays what real models said of a public data set's rows."""

from collections import Counter

from annotation.display import DisplaySettings, build_view, view_as_text
from tests.fakes.llm import Text


def replay(rows, recorded, display=None):
    """`recorded(row, call)` gives the row's samples, which are served in turn; None cannot be read.

    A row is recognised by what a judge sees of it under `display`: the project's TaskSettings, or its
    top-level keys. Rows that look alike are served in the order in which they are asked about.
    """
    display = (
        display if isinstance(display, DisplaySettings) else DisplaySettings.model_validate(display or {})
    )
    by_text = {}
    for row in rows:
        by_text.setdefault(view_as_text(build_view(display, row)).text, []).append(row)
    asked = Counter()

    def answer(call):
        key = (call.model, call.prompt, call.body.get("temperature"))
        samples = [sample for row in by_text[call.item] for sample in recorded(row, call)]
        sample = samples[asked[key] % len(samples)]
        asked[key] += 1
        return Text("I cannot tell.") if sample is None else sample

    return answer


def by_model(field="judges"):
    """For `recorded`: the samples that the row has under the name of the model that is called."""
    return lambda row, call: row[field][call.model]
