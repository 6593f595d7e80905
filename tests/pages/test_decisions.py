from concurrent.futures import ThreadPoolExecutor

import pytest

from app.demo import EXAMPLE_APPLICANT
from tests.harness.client import new_name


def logged_by(api, model, visitor):
    log = api.everything(f"/v1/models/{model}/predictions")
    return [each for each in log if each["caller"] == visitor.key["name"]]


def test_an_analysts_try_is_explained_and_not_logged(visit, api, credit):
    analyst = visit("analyst")
    answer = api.score(credit, EXAMPLE_APPLICANT, dry_run=True, explain=True)
    page = analyst.try_applicant(credit, EXAMPLE_APPLICANT)
    assert (
        f"Decision {answer['decision'].title()} Probability of bad {answer['probability_bad']:.1%}"
        in page.text
    )
    told = [each["text"] for each in answer["reasons"]] + [
        step["condition"]["text"] for step in answer["path"]
    ]
    assert all(text in page.text for text in [*told, "dry run"])

    nearest = api.score(credit, EXAMPLE_APPLICANT, dry_run=True, explain=True, version=2)["neighbours"][0]
    assert nearest["id"] in analyst.try_applicant(credit, EXAMPLE_APPLICANT, "?version=2").text
    assert logged_by(api, credit, analyst) == []


def test_a_scorers_try_is_logged_and_shows_no_other_customer(visit, api, credit):
    api.promote(credit, 2, "neighbours")
    scorer = visit("scorer")
    page = scorer.try_applicant(credit, EXAMPLE_APPLICANT, "?alias=neighbours", application_id="desk/1")
    (logged,) = logged_by(api, credit, scorer)
    assert (logged["application_id"], logged["alias"]) == ("desk/1", "neighbours")
    assert logged["applicant"] == {name: EXAMPLE_APPLICANT[name] for name in ("bureau_score", "debt_ratio")}
    assert page.response.url.path == f"/ui/predictions/{logged['id']}"
    assert page.sections.isdisjoint({"path", "neighbours", "live"})


def test_a_fault_appears_by_its_field_and_nothing_is_logged(visit, api, credit):
    scorer = visit("scorer")
    page = scorer.try_applicant(credit, EXAMPLE_APPLICANT | {"income": "plenty"})
    (label,) = [part for part in page.response.text.split("<label>") if '<small class="fault">' in part]
    assert (page.response.status_code, 'name="applicant.income"' in label) == (422, True)
    assert {"value": "rent", "selected": None} in page.each("option")
    assert "at most 200" in scorer.try_applicant(credit, EXAMPLE_APPLICANT, application_id="x" * 201).text
    assert "is absent. Leave it empty" in scorer.try_applicant(credit, {"amount": 1}).text
    assert "Every field is empty" in scorer.try_applicant(credit, dict.fromkeys(EXAMPLE_APPLICANT)).text
    assert logged_by(api, credit, scorer) == []


@pytest.mark.parametrize(
    ("field", "typed", "number"),
    [("debt_ratio", "60,5", 60.5), ("debt_ratio", "34.818", 34.818), ("income", " 45,000 ", 45_000)],
)
def test_a_number_is_logged_as_it_was_meant(visit, api, credit, field, typed, number):
    scorer = visit("scorer")
    scorer.try_applicant(credit, EXAMPLE_APPLICANT | {field: typed})
    assert [each["applicant"][field] for each in logged_by(api, credit, scorer)] == [number]


def test_a_number_with_two_plausible_readings_is_asked_again(visit, api):
    table = "rate;end\n1,25;good\n2,5;good\n1.300,5;bad\n1.400,25;bad\n"
    model, analyst = api.train(api.upload(table), target="end", bad_labels=["bad"])["model"], visit("analyst")
    assert "Write 1375 or 1.3750" in analyst.try_applicant(model, {"rate": "1.375"}).text
    assert "Decision Approve" in analyst.try_applicant(model, {"rate": "1.3750"}).text


@pytest.mark.both_databases
def test_a_form_that_is_sent_twice_is_logged_once(visit, api, credit):
    scorer, path = visit("scorer"), f"/ui/models/{credit}/try"
    typed = {f"applicant.{name}": value for name, value in EXAMPLE_APPLICANT.items()}
    form = scorer.open(path)
    with ThreadPoolExecutor() as clicks:
        pages = list(clicks.map(lambda _: scorer.press(form, "Score and log", typed), range(3)))
    assert len({page.response.url for page in pages}) == len(logged_by(api, credit, scorer)) == 1
    scorer.press(form, "Score and log", typed | {"applicant.amount": 7000})
    scorer.press(scorer.open(path), "Score and log", typed)
    assert len(logged_by(api, credit, scorer)) == 3


def test_switching_version_keeps_what_was_typed(visit, credit):
    analyst = visit("analyst")
    typed = {"applicant.income": "31,5", "applicant.bureau_score": "601"}
    other = analyst.press(analyst.open(f"/ui/models/{credit}/try"), "v2", typed)
    back = analyst.press(other, "champion")
    assert ("version 2" in other.text, "version 1 champion" in back.text) == (True, True)
    assert back.fields_of("Score").items() >= typed.items()
    assert "answer" not in other.sections | back.sections


def test_a_scorer_is_not_told_that_a_hidden_outcome_is_missing(visit, api, credit):
    scorer, application = visit("scorer"), new_name()
    page = scorer.try_applicant(credit, EXAMPLE_APPLICANT, application_id=application)
    api.report_outcomes(credit, {application: "repaid"})
    assert "Outcome Shown only if you reported it" in scorer.open(page.response.url.path).text


@pytest.mark.both_databases
def test_a_past_decision_shows_what_was_live_then(visit, api):
    model, application = api.train_on_loans(60)["model"], "2031/07 #1&2"
    api.promote(model, 1, policy={"approve_below": 0.11, "decline_above": 0.22})
    first = api.score(model, EXAMPLE_APPLICANT, application)
    api.promote(model, 1, policy={"approve_below": 0.33, "decline_above": 0.44})
    analyst, search = visit("analyst"), f"/ui/models/{model}/decisions"
    page = analyst.open(search, application_id=application, decision="", since="")
    assert "champion Version 1 Approve below 11%, decline above 22%" in page.text
    assert page.text == analyst.open("/ui/predictions", id=f" {first['id']} ").text

    second = api.score(model, EXAMPLE_APPLICANT, application)
    listed = [
        each for each in analyst.open(search, application_id=application).addresses if "/predictions/" in each
    ]
    assert listed == [f"/ui/predictions/{each['id']}" for each in (second, first)]

    api.ok("DELETE", f"/v1/predictions/{first['id']}")
    erased = analyst.open(f"/ui/predictions/{first['id']}").text
    assert "was erased" in erased
    assert application not in erased


@pytest.mark.both_databases
def test_a_scorer_finds_only_its_own_decisions(visit, api, credit):
    scorer, application = visit("scorer"), new_name()
    others = api.score(credit, EXAMPLE_APPLICANT, application)
    scorer.open(f"/ui/predictions/{others['id']}", 404)
    found = scorer.open("/ui/open", model=credit, page="decisions", application_id=application)
    assert "No decision was found" in found.text


@pytest.mark.both_databases
def test_older_decisions_follow_on_the_next_page(visit, api, credit):
    api.score_batch(credit, [EXAMPLE_APPLICANT | {"application_id": "again"}] * 26)
    analyst = visit("analyst")
    first = analyst.open(f"/ui/models/{credit}/decisions", application_id="again")
    second = analyst.open(first.addresses[-1])
    assert [sum("/predictions/" in each for each in page.addresses) for page in (first, second)] == [25, 1]
