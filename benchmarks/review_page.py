"""The review page in Chromium: from a key press to the next item painted, and opening very large traces."""

import argparse
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.cookies import SimpleCookie
from typing import Any

from playwright.sync_api import Page, sync_playwright

from annotation.items import NewItem, store_items
from benchmarks.harness import Assay, Client, Timings, fill, measure, report, running, trace
from tenancy.models import Project
from tests import public_data

# A task posted from an animation frame runs once that frame has been laid out and painted.
PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
WATCH = f"""() => {{
  addEventListener("keydown", (event) => (window.pressed = event.timeStamp), {{capture: true, once: true}});
  window.took = new Promise((done) => new MutationObserver(async (_, observer) => {{
    observer.disconnect();
    done(await {PAINTED} - window.pressed);
  }}).observe(document.querySelector("#rv-desk"), {{childList: true}}));
}}"""
MEGABYTE = 1_000_000


def prose(characters: int) -> str:
    paragraph = "\n".join(message["content"] for message in trace(0)["messages"])
    return (paragraph * (characters // len(paragraph) + 1))[:characters]


def records(characters: int) -> str:
    return json.dumps(
        [{"order": n, "status": "shipped", "tags": ["a", "b"]} for n in range(characters // 58)]
    )


def agent_trace(calls: int, output: str) -> dict[str, Any]:
    messages: list[dict[str, Any]] = [{"role": "user", "content": "Where is my order?"}]
    for n in range(calls):
        call = {"id": f"c{n}", "function": {"name": "find_orders", "arguments": json.dumps({"page": n})}}
        messages += [
            {"role": "assistant", "content": f"Looking at **page {n}**.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": output},
        ]
    return {"messages": [*messages, {"role": "assistant", "content": "It has shipped."}]}


LARGE: dict[str, Callable[[], dict[str, Any]]] = {
    "500 steps": lambda: agent_trace(166, records(1000)),
    "500 steps, 5 MB": lambda: agent_trace(166, records(5 * MEGABYTE // 166)),
    "One 5 MB JSON result": lambda: agent_trace(1, records(5 * MEGABYTE)),
    "One 5 MB text": lambda: {"text": prose(5 * MEGABYTE)},
}


@contextmanager
def new_tab() -> Iterator[Page]:
    program = os.environ.get("ASSAY_TEST_BROWSER") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program).new_page(
            viewport={"width": 1280, "height": 800}
        )


def log_in(tab: Page, assay: Assay, person: Client) -> None:
    cookies = SimpleCookie(person.headers["Cookie"])
    tab.context.add_cookies(
        [{"name": name, "value": each.value, "url": assay.url} for name, each in cookies.items()]
    )


def label(tab: Page, times: int) -> Timings:
    milliseconds = []
    for _ in range(times):
        tab.evaluate(WATCH)
        tab.keyboard.press("1")
        milliseconds.append(tab.evaluate("window.took"))
        tab.wait_for_timeout(150)
    return Timings(milliseconds, sum(milliseconds) / 1000)


def load(tab: Page, url: str, times: int = 3) -> Timings:
    milliseconds = []
    for _ in range(times):
        tab.goto(url)
        milliseconds.append(tab.evaluate(PAINTED))
        assert tab.locator("trace-view").count() == 1
    return Timings(milliseconds, sum(milliseconds) / 1000)


def key_presses(tab: Page, assay: Assay, project: Project, items: int, presses: int) -> None:
    def run(name: str) -> None:
        tab.goto(assay.url + project.url("annotate"))
        label(tab, 3)
        took = label(tab, presses)
        report(f"Key to paint, {name}", took, target="p95 < 100 ms", met=took.p95 < 100)

    run(f"{items:,} items of 2 KB")
    for name in ("agent_airline", "agent_search") if public_data.FOLDER.is_dir() else ():
        urgent = public_data.rows(name)[: presses + 4]
        store_items(project, [NewItem(row["id"], {**row, "first": True}) for row in urgent])
        run(f"{name} among them")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    parser.add_argument("--presses", type=int, default=60)
    options = parser.parse_args()
    # Playwright keeps an event loop in this thread, which Django would take for async code.
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
    rule = {"name": "Real trace", "priority": 100, "when": {"field": "first", "exists": True}}
    with running() as assay, new_tab() as tab:
        with assay.project({"triage": {"enabled": True, "rules": [rule]}}) as project:
            fill(project, options.items)
            person = assay.browser(project, "annotator")
            log_in(tab, assay, person)
            key_presses(tab, assay, project, options.items, options.presses)
            for name, path in [
                ("Home", "/"),
                ("Review", "/annotate"),
                ("History", project.url("my-history")),
            ]:
                took = measure(lambda path=path: person.get(path), times=10)
                report(f"{name} page", took, target="p95 < 300 ms", met=took.p95 < 300)
        for number, (name, make) in enumerate(LARGE.items()):
            with assay.project(slug=f"large-{number}") as project:
                store_items(project, [NewItem("large", make())])
                took = load(tab, assay.url + project.url("annotate"))
                report(f"Open: {name}", took, target="< 1 s", met=max(took.milliseconds) < 1000)


if __name__ == "__main__":
    main()
