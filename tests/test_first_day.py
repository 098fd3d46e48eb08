"""From an invitation to a first kappa, in the browser alone."""

import re

from playwright.sync_api import expect

from tenancy.models import AllowedAddress
from tests.conftest import PASSWORD
from tests.fakes.llm import KEY, FakeModel

ROWS = [f"t{n};Where is order {n}?;{'I cannot tell.' if n % 2 else 'It ships today.'}" for n in range(6)]


def test_an_invited_manager_gets_a_first_kappa_without_a_shell(project, person, tab, log_in, worker):
    log_in(tab, person("owner"))
    tab.goto(project.url("people"))
    tab.get_by_role("radio", name="Manager Settings").check()
    tab.get_by_label("In every project").check()
    tab.get_by_role("button", name="Invite").click()
    link = tab.locator(".as-code pre").inner_text()

    tab.context.clear_cookies()
    tab.goto(link)
    tab.get_by_label("Username").fill("new-manager")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.get_by_role("button", name="Create my account and join").click()
    tab.get_by_role("link", name="New project").click()
    tab.get_by_label("Name", exact=True).fill("Order bot")
    tab.get_by_role("button", name="Create the project").click()
    overview = tab.get_by_role("link", name="Overview").first

    tab.get_by_role("link", name="Import a file").click()
    sheet = "\r\n".join(["id;input;output", *ROWS]).encode()
    with tab.expect_file_chooser() as chooser:
        tab.locator("#drop-zone").click()
    chooser.value.set_files({"name": "traces.csv", "mimeType": "text/csv", "buffer": sheet})
    tab.get_by_role("button", name="Start import").click()
    tab.get_by_role("cell", name="6", exact=True).wait_for()

    overview.click()
    tab.get_by_role("link", name="Review", exact=True).last.click()
    for _ in ROWS:
        shown = tab.locator(".rv-item:focus").inner_text()
        tab.keyboard.press("2" if "cannot tell" in shown else "1")
        expect(tab.locator("main")).not_to_contain_text(re.search(r"order \d", shown)[0], timeout=30_000)

    with FakeModel(
        lambda call: "failure" if "cannot tell" in call.item or "order 0" in call.item else "success"
    ) as model:
        # The operator's one part: this model is on a private address.
        port = int(re.search(r":(\d+)", model.url)[1])
        AllowedAddress.objects.create(organisation=project.organisation, host="127.0.0.1", port=port)
        overview.click()
        tab.locator(".mg-step .as-primary").click()
        tab.get_by_label("Model", exact=True).fill("gpt-4o-mini")
        tab.get_by_label("Base URL").fill(model.url)
        tab.get_by_label("API key").fill(KEY)
        tab.get_by_role("button", name="Connect").click()
        tab.get_by_role("button", name="Start run").click()
        expect(tab.get_by_role("row", name="Judging the labelled items")).to_contain_text(
            "Done", timeout=60_000
        )

    tab.get_by_role("link", name="Alignment", exact=True).click()
    expect(tab.locator(".as-stat").first).to_contain_text("0.667")
    overview.click()
    expect(tab.get_by_text("From here to your first kappa")).to_have_count(0)
