"""A real model for the opt-in tests: any OpenAI-compatible server, such as llama.cpp's."""

import os

import pytest

URL = os.environ.get("ASSAY_TEST_MODEL_URL", "")

needs_local_model = pytest.mark.skipif(not URL, reason="ASSAY_TEST_MODEL_URL does not name a local model")


def local_ai_support(**options):
    config = {
        "model": os.environ.get("ASSAY_TEST_MODEL", "judge"),
        "base_url": URL,
        "concurrency": 2,
        **options,
    }
    return {"enabled": True, "endpoint_type": "openai", "ai_config": config}
