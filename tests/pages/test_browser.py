import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.server import ADMIN_KEY


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page()


@pytest.mark.real_server
def test_a_person_reads_a_report_scores_and_calls_the_api(page, server, credit):
    faults, requests = [], []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda request: requests.append(request.url))

    page.goto(f"{server.url}/ui/models/{credit}")
    page.get_by_label("API key").fill(ADMIN_KEY)
    page.get_by_role("button", name="Sign in").click()
    page.get_by_role("link", name="Version 1").first.click()
    expect(page.locator("#summary")).to_contain_text("AUC")
    expect(page.get_by_role("img", name="Bad loans turned away")).to_be_visible()
    expect(page.locator("#tree svg").first).to_contain_text("All records")

    page.get_by_role("link", name="Try this version").click()
    page.get_by_label("bureau_score").fill("560")
    page.get_by_label("home").select_option("rent")
    page.get_by_role("button", name="Score").click()
    expect(page.locator("#answer")).to_contain_text("Probability of bad")
    expect(page.locator("#path")).to_be_visible()
    expect(page.get_by_label("bureau_score")).to_have_value("560")

    page.get_by_role("button", name="Sign out").click()
    page.get_by_role("link", name="API").click()
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(ADMIN_KEY)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    operation = page.locator("#operations-Models-get_model")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_placeholder("name").fill(credit)
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text('"champion": 1')

    assert faults == []
    assert [url for url in requests if not url.startswith((f"{server.url}/", "data:"))] == []
