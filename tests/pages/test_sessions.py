import pytest

from app.demo import EXAMPLE_APPLICANT
from app.web.pages.addresses import destination
from app.web.pages.forms import token_for
from tests.harness.server import ADMIN_KEY
from tests.pages.visitor import Page


def test_signing_in_leads_back_to_the_page_that_was_wanted(visit, credit):
    visitor, wanted = visit(), f"/ui/models/{credit}/decisions?application_id=a%2Fb"
    form = visitor.open(wanted)
    assert form.response.url.path == "/ui/sign-in"
    carried = next(field["value"] for field in form.each("input") if field["name"] == "next")
    assert visitor.sign_in(ADMIN_KEY, next=carried).headers["location"] == wanted
    assert visitor.open("/").response.url.path == "/ui"


@pytest.mark.parametrize(
    "wanted",
    ["//other.example", "https://other.example/ui", "/ui/../..//x", "/ui\\x", "/ui?\r\nA: b", "/ui/sign-out"],
)
def test_signing_in_leads_nowhere_but_to_a_page(wanted):
    assert destination(wanted) == "/ui"


def test_a_wrong_key_is_refused_and_not_shown_again(visit):
    visitor = visit()
    response = visitor.sign_in("not-the-right-key")
    assert (response.status_code, "loanleaf_session" in visitor.cookies) == (403, False)
    assert "unknown or revoked" in response.text
    assert "not-the-right-key" not in response.text


def test_the_cookie_is_kept_from_scripts_other_sites_and_plain_http(visit):
    response = visit().sign_in(ADMIN_KEY, next="https://other.example")
    plain = response.headers["set-cookie"]
    assert response.headers["location"] == "/ui"
    assert set(plain.split("; ")[1:]) == {"HttpOnly", "Path=/ui", "SameSite=lax"}
    assert ADMIN_KEY not in plain
    behind_tls = visit().submit("/ui/sign-in", {"key": ADMIN_KEY}, headers={"X-Forwarded-Proto": "https"})
    assert "Secure" in behind_tls.headers["set-cookie"].split("; ")


@pytest.mark.both_databases
def test_a_session_ends_with_signing_out_or_with_its_key(visit, api):
    leaver, revoked = visit("analyst"), visit("analyst")
    kept = {"Cookie": f"loanleaf_session={leaver.cookies['loanleaf_session']}"}
    leaver.post("/ui/sign-out", data={"token": leaver.open("/ui").token})
    assert leaver.get("/ui", headers=kept).headers["location"] == "/ui/sign-in"
    api.ok("DELETE", f"/v1/keys/{revoked.key['id']}")
    assert revoked.get("/ui").headers["location"] == "/ui/sign-in"


def test_a_form_is_taken_only_from_our_own_page(visit, credit):
    stranger, scorer, other = visit(), visit("scorer"), visit("scorer")
    assert stranger.post("/ui/sign-in", data={"key": ADMIN_KEY, "token": token_for("")}).status_code == 403
    fields = {f"applicant.{name}": value for name, value in EXAMPLE_APPLICANT.items()} | {"key": ADMIN_KEY}
    for path in ("/ui/sign-in", "/ui/sign-out", f"/ui/models/{credit}/try"):
        for token in ("", "é", other.open("/ui").token):
            assert scorer.post(path, data=fields | {"token": token}).status_code == 403
    sibling = {"Sec-Fetch-Site": "same-site"}
    assert scorer.submit(f"/ui/models/{credit}/try", fields, headers=sibling).status_code == 403
    assert "No decision was found" in scorer.open(f"/ui/models/{credit}/decisions").text


def test_the_sign_in_form_reads_no_large_body(visit):
    assert visit().sign_in("k" * 20_000).status_code == 413


def test_a_scorer_sees_no_model_report_or_monitoring(visit, credit):
    scorer, model = visit("scorer"), f"/ui/models/{credit}"
    assert credit not in scorer.open("/ui").text
    for path in ("", "/versions/1", "/versions/1/tree.svg", "/monitoring", "/try?version=1"):
        assert "needs the analyst role" in scorer.open(model + path, 403).text
    assert scorer.open("/ui/open", model=credit, page="try", alias="").response.url.path == f"{model}/try"


def test_no_page_is_cached_framed_or_allowed_a_script(visit):
    analyst = visit("analyst")
    for path, status in (("/ui/sign-in", 200), ("/ui", 200), ("/ui/nothing", 404)):
        headers = analyst.open(path, status).response.headers
        assert (headers["cache-control"], headers["x-content-type-options"]) == ("no-store", "nosniff")
        policy = headers["content-security-policy"]
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
        assert "unsafe" not in policy


def test_every_address_keeps_the_prefix_of_a_proxy(start):
    server = start(root_path="/risk")
    api = server.api
    model = api.train_on_loans(60)["model"]
    logged = api.score(model, EXAMPLE_APPLICANT)
    own = f"/ui/models/{model}"
    tabs = [own + tab for tab in ("", "/versions/1", "/try", "/monitoring", "/decisions")]
    for path in ("/ui", "/ui/sign-in", "/ui/nothing", f"/ui/predictions/{logged['id']}", *tabs):
        addresses = Page(api.get(path)).addresses
        assert addresses
        assert [each for each in addresses if not each.startswith(("/risk/", "#"))] == []
    assert api.get("/static/layout.css").status_code == 200
    assert api.get("/").headers["location"] == "/risk/ui"

    assert server.client(None).get("/ui/x").headers["location"] == "/risk/ui/sign-in?next=%2Fui%2Fx"
    form = Page(server.client(None).get("/ui/sign-in"))
    signed_in = server.client(None).post(
        "/ui/sign-in",
        data={"key": ADMIN_KEY, "token": form.token, "next": "/ui/x"},
        headers={"Cookie": form.response.headers["set-cookie"].partition(";")[0]},
    )
    assert signed_in.headers["location"] == "/risk/ui/x"
    assert "Path=/risk/ui" in signed_in.headers["set-cookie"]


def test_a_form_outlives_its_session_and_does_not_act(visit, api, credit):
    scorer = visit("scorer")
    form = scorer.open(f"/ui/models/{credit}/try", alias="champion")
    scorer.press(form, "Sign out")
    typed = {"application_id": "R&D 7", "applicant.income": "60,5"}
    sign_in = scorer.press(form, "Score and log", typed, 403)
    assert "nothing was scored" in sign_in.text
    mistyped = scorer.press(sign_in, "Sign in", {"key": "wrong"}, 403)
    again = scorer.press(scorer.press(mistyped, "Sign in", {"key": scorer.key["key"]}), "Back to the form")
    assert again.fields_of("Score and log").items() >= typed.items()
    assert (again.response.url, "nothing was scored" in again.text) == (form.response.url, True)

    after_signing_in_elsewhere = scorer.press(form, "Score and log", typed)
    assert after_signing_in_elsewhere.fields_of("Score and log").items() >= typed.items()
    assert "No decision was found" in scorer.open(f"/ui/models/{credit}/decisions").text


def test_errors_are_in_a_loan_officers_words(visit, credit):
    scorer = visit("scorer")
    for status, told, query in (
        (422, "The model can hold only letters", {"model": "my model"}),
        (404, "There is no model nothing . If", {"model": " nothing "}),
        (404, "has no alias other . If", {"model": credit, "alias": "other"}),
    ):
        text = scorer.open("/ui/open", status, page="try", **query).text
        assert told in text
        assert not any(jargon in text for jargon in ("/v1/", "pattern", "^"))
    assert "no page at this address" in scorer.open("/ui/nothing", 404).text
    assert scorer.open("/ui/").response.url.path == "/ui"
