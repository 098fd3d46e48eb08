import sys

import pytest
import requests

from tests.config.homes import Home, eventually

MB = 1024 * 1024


@pytest.mark.skipif(
    sys.platform != "linux", reason="Other systems count freed memory as resident for a while."
)
def test_a_web_process_gives_back_what_a_large_request_took(tmp_path):
    config = tmp_path / "project.yaml"
    config.write_text("annotation_schemes: [{annotation_type: radio, name: outcome, labels: [good, bad]}]")
    project = ("--org", "acme", "--project", "traces")
    with Home() as home:
        home.environment["ASSAY_WEB_PROCESSES"] = "1"
        url = f"{home.up().url}/api/v1/orgs/acme/projects/traces/items/"
        home.run("load_project", config, *project)
        key = {"X-API-Key": home.run("create_key", *project, "--role", "manager").split()[-1]}

        def send_and_read(name, text):
            assert requests.post(url, json=[{"id": name, "text": text}], headers=key).json()["created"] == 1
            assert len(requests.get(f"{url}{name}/", headers=key).content) > len(text)

        send_and_read("small", "word")
        [web] = home.part("web.pid").children()
        before = web.memory_info().rss
        send_and_read("large", "word " * 6_000_000)
        eventually(lambda: web.memory_info().rss < before + 25 * MB, 20)
