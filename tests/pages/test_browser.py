import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from app.demo import loan_book
from tests.harness.client import QUICK, as_csv, new_name
from tests.harness.server import ADMIN_KEY, Server


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as launched:
        yield launched


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield context.new_page()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def sign_in(page, address=None):
    if address:
        page.goto(address)
    page.get_by_label("API key").fill(ADMIN_KEY)
    press(page, "Sign in")
    expect(page.get_by_label("API key")).to_have_count(0)


@pytest.mark.real_server
def test_a_person_reads_a_report_scores_and_calls_the_api(page, server, credit):
    faults, requests = [], []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("request", lambda request: requests.append(request.url))

    sign_in(page, f"{server.url}/ui/models/{credit}")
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


def test_from_an_empty_database_to_a_reviewed_referral_by_clicks(page, tmp_path, sqlite_url):
    (file := tmp_path / "Past loans.csv").write_bytes(as_csv(list(loan_book.loans(500))))
    with Server(tmp_path, sqlite_url) as server:
        sign_in(page, server.url)
        press(page, "Upload a file", "link")
        page.get_by_label("File (up to").set_input_files(file)
        press(page, "Upload")
        page.get_by_label("how each loan ended").select_option("status")
        press(page, "Continue")
        page.get_by_role("row", name="default").get_by_label("Bad").check()
        press(page, "Review the columns")
        expect(page.get_by_role("row", name="loan_id")).to_contain_text("Identifier")
        page.get_by_label("Use of channel").select_option(label="Leave out")
        page.get_by_label("Scorecard.").check()
        press(page, "Train")

        press(page, "Put live…", "link")  # the page reloads itself until the version is ready
        page.get_by_label("Decline above").fill("99,5")
        page.get_by_label("If", exact=True).fill("amount > 20000")
        page.get_by_label("Then").select_option("refer")
        page.get_by_label("Code", exact=True).fill("K2")
        page.get_by_label("The applicant is told").fill("A person checks large loans.")
        press(page, "Backtest")
        expect(page.locator("#backtest")).to_contain_text("The policy is sound")
        page.get_by_label("Note").fill("Agreed in committee.")
        press(page, "Put live")
        expect(page.locator("section").first).to_contain_text("Rule K2: refer if amount > 20000")

        press(page, "Try an applicant", "link")
        press(page, "Make a real decision", "link")
        page.get_by_label("Application id").fill("A-1")
        page.get_by_label("amount", exact=True).fill("24000")
        page.get_by_label("Application id").press("Enter")  # which must not send the form
        page.get_by_label("debt_ratio").press_sequentially("20,5")
        page.context.clear_cookies(name="loanleaf_session")
        press(page, "Score and log")
        expect(page.get_by_role("alert")).to_contain_text("nothing was scored")
        sign_in(page)
        press(page, "Back to the form")
        page.get_by_role("button", name="Score and log").dblclick()
        expect(page.locator("#answer")).to_contain_text("A rule of the policy applies")

        press(page, "Referrals", "link")
        expect(page.locator(".case")).to_contain_text("A person checks large loans.")
        press(page, "Review", "link")
        page.get_by_label("Note").fill("The income is proven.")
        press(page, "Approve")
        press(page, "Back to the referrals", "link")
        expect(page.get_by_text("No referral is waiting")).to_be_visible()

        version = server.api.read("/v1/models/Past-loans/versions/1")
        (logged,) = server.api.everything("/v1/models/Past-loans/predictions")
    assert (version["algorithm"], "channel" in version["features"]) == ("scorecard", False)
    assert (logged["decision"], logged["final_decision"]) == ("refer", "approve")
    assert logged["applicant"]["debt_ratio"] == 20.5


CONDITIONS = "#tree g[transform] > text:not([text-anchor], [font-weight])"
# Whether each ends before the counts begin.
ALL_FIT = "texts => texts.length > 9 && texts.every(text => text.getBBox().x + text.getBBox().width < 620)"


@pytest.mark.real_server
def test_a_report_with_long_names_prints_whole_and_fits_a_phone(page, server, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("Poppler is not installed")
    tail = "_WHEN_THE_APPLICATION_WAS_MADE_AS_THE_BRANCH_WROTE_IT_DOWN_ON_THE_PAPER_FORM"
    names = {name: name + tail for name in ("bureau_score", "debt_ratio", "income", "home")}
    rows = [
        {long: row[name] for name, long in names.items()} | {"status": row["status"]}
        for row in loan_book.loans(600)
    ]
    model = server.api.train(server.api.upload(rows), new_name("m" * 85), **QUICK)["model"]
    tree, rules = (server.api.read(f"/v1/models/{model}/versions/1/{part}") for part in ("tree", "rules"))
    sign_in(page, f"{server.url}/ui/models/{model}/versions/1")
    assert page.locator(CONDITIONS).evaluate_all(ALL_FIT)

    page.pdf(path=(pdf := tmp_path / "report.pdf"), format="A4")
    text = subprocess.run(
        ["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True, check=True
    ).stdout
    assert text.count("\f") <= 9
    assert re.search(rf"{tree['feature'][:40]}\w* +{tree['gains'][tree['feature']]:.4f}\n", text)
    for rule in rules["rules"] + rules["stops"]:
        assert re.search(
            rf"{rule['counts']['default']} of {rule['records']} +{rule['probabilities']['default']:.1%}", text
        )
    assert re.search(rf"\[1\] \w+{tail}\n", text)
    assert "Approved by" in text

    page.set_viewport_size({"width": 390, "height": 800})
    gain = page.get_by_text(f"{tree['gains'][tree['feature']]:.4f}").first.bounding_box()
    assert gain["x"] + gain["width"] <= 390
    for tab in ("/versions/1", "", "/policy", "/try", "/decisions"):
        page.goto(f"{server.url}/ui/models/{model}{tab}")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
