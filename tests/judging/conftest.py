from contextlib import ExitStack

import pytest

from tests.fakes.llm import FakeModel


@pytest.fixture
def fake_model():
    """Starts a FakeModel with these arguments, for the length of the test."""
    with ExitStack() as running:
        yield lambda *arguments, **options: running.enter_context(FakeModel(*arguments, **options))


@pytest.fixture
def connect(fake_model, configure):
    """Starts a FakeModel and makes it the project's. `config` goes in its ai_config."""

    def connect(*arguments, config=None, **options):
        model = fake_model(*arguments, **options)
        configure(ai_support=model.ai_support(**config or {}))
        return model

    return connect
