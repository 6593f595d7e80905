import csv
import io
import json

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import roc_auc_score

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import CREDIT, QUICK, refusal
from tests.harness.server import Server


@pytest.mark.both_databases
def test_a_prediction_is_on_record_as_it_was_asked_and_answered(api, model):
    applicant = EXAMPLE_APPLICANT | {"home": " RENT", "income": "42000"}
    answer = api.score(model, applicant, "2027/01")
    stored = api.read(f"/v1/predictions/{answer['id']}")
    assert stored == stored | answer | {"applicant": applicant, "caller": "admin", "alias": "champion"}
    assert api.read(f"/v1/models/{model}/predictions", application_id="2027/01")["items"] == [stored]
    assert api.ok("POST", f"/v1/predictions/{answer['id']}/replay")["same"]


@pytest.mark.both_databases
def test_the_log_is_searched_by_period_version_and_decision(api, loans, model):
    def found(**filters):
        return [each["id"] for each in api.everything(f"/v1/models/{model}/predictions", limit=7, **filters)]

    early = api.score_batch(model, loan_book.applicants(30))
    api.train(loans, model, **QUICK)
    late = api.score(model, EXAMPLE_APPLICANT, version=2)["id"]
    moment = api.read(f"/v1/predictions/{late}")["created_at"]
    assert found() == [late, *(each["id"] for each in reversed(early))]
    assert found(since=moment) == found(version=2) == [late]
    assert found(until=moment, decision="decline") == [
        each["id"] for each in reversed(early) if each["decision"] == "decline"
    ]


@pytest.mark.both_databases
def test_a_scorer_reads_and_reports_on_its_own_predictions_only(server, api, model):
    scorer = server.client_with_role("scorer")
    own, other = scorer.score(model, EXAMPLE_APPLICANT, "own"), api.score(model, EXAMPLE_APPLICANT, "other")
    assert scorer.everything(f"/v1/models/{model}/predictions") == [
        scorer.read(f"/v1/predictions/{own['id']}")
    ]
    refusal(scorer.get(f"/v1/predictions/{other['id']}"), 404)
    assert scorer.report_outcomes(model, {"own": "repaid", "other": "repaid"})["unmatched"] == ["other"]


@pytest.mark.both_databases
def test_scoring_an_id_gives_a_scorer_no_hold_on_another_callers_outcome(server, api, model):
    api.score(model, EXAMPLE_APPLICANT, "A1")
    api.report_outcomes(model, {"A1": "default"})
    scorer = server.client_with_role("scorer")
    path = f"/v1/predictions/{scorer.score(model, EXAMPLE_APPLICANT, 'A1')['id']}"
    assert scorer.report_outcomes(model, {"A1": "repaid"})["unmatched"] == ["A1"]
    assert (scorer.read(path)["outcome"], api.read(path)["outcome"]) == (None, "default")


@pytest.mark.both_databases
def test_a_change_of_policy_raises_no_alarm_about_earlier_decisions(api, model):
    api.score_batch(model, loan_book.applicants(500))
    api.promote(model, 1, policy={"approve_below": 0.01, "decline_above": 0.02})
    assert api.read(f"/v1/models/{model}/monitoring")["approval_status"] == "as_expected"


@pytest.mark.both_databases
def test_the_log_is_exported_as_json_lines_and_csv(api, model):
    api.score_batch(model, list(loan_book.loans(1200, seed=1)))
    path = f"/v1/models/{model}/predictions"
    listed = api.everything(path, limit=1000)[::-1]
    exported = list(map(json.loads, api.get(f"{path}/export").text.splitlines()))
    assert [each | {"created_at": 0} for each in exported] == [each | {"created_at": 0} for each in listed]
    table = csv.DictReader(
        io.StringIO(api.get(f"{path}/export", params={"format": "csv", "decision": "refer"}).text)
    )
    referred = [(each["id"], each["applicant"]) for each in listed if each["decision"] == "refer"]
    assert [(row["id"], json.loads(row["applicant"])) for row in table] == referred


@pytest.mark.both_databases
def test_outcomes_are_reported_corrected_and_matched(api, model):
    ids = [api.score(model, EXAMPLE_APPLICANT, name)["id"] for name in ("007", "B", "C")]
    path = f"/v1/models/{model}/outcomes"
    receipt = api.ok(
        "POST", path, content="Application_ID;Outcome\n007;DEFAULT\nB;Current\n7;repaid\nC;repaid\n"
    )
    assert receipt == {
        "recorded": 3,
        "corrected": 0,
        "pending": 1,
        "pending_values": ["Current"],
        "unmatched_count": 1,
        "unmatched": ["7"],
    }
    assert api.report_outcomes(model, {"B": "default", "C": "repaid"})["corrected"] == 1
    refusal(
        api.post(path, json=[{"application_id": "C", "outcome": "default"}, {"outcome": "default"}]),
        422,
        "invalid_outcomes",
    )
    assert [api.read(f"/v1/predictions/{each}")["outcome"] for each in ids] == [
        "DEFAULT",
        "default",
        "repaid",
    ]


@pytest.mark.both_databases
def test_monitoring_counts_each_applications_latest_prediction(api, model):
    path = f"/v1/models/{model}/monitoring"
    empty = api.read(path)
    assert (empty["predictions"], empty["approval_rate"], empty["score_psi"], empty["months"]) == (
        0,
        None,
        None,
        [],
    )
    assert (empty["score_status"], empty["outcomes"]["auc_status"]) == ("too_little_data",) * 2
    rows = list(loan_book.loans(400, seed=1))
    api.score_batch(model, [EXAMPLE_APPLICANT | {"loan_id": row["loan_id"]} for row in rows])
    answers = api.score_batch(
        model, [row | {"home": "boat"} if at < 100 else row for at, row in enumerate(rows)]
    )
    api.report_outcomes(
        model, {row["loan_id"]: row["status"] for row in rows[:300]} | {rows[-1]["loan_id"]: "late"}
    )
    figures = api.read(path)
    assert figures["predictions"] == figures["months"][0]["predictions"] == 400
    assert figures["approval_rate"] == sum(each["decision"] == "approve" for each in answers) / 400
    auc = roc_auc_score(
        [row["status"] == "default" for row in rows[:300]],
        [each["probability_bad"] for each in answers[:300]],
    )
    assert [figures["outcomes"][field] for field in ("count", "pending", "auc")] == [
        300,
        1,
        pytest.approx(auc),
    ]
    features = {each["feature"]: each for each in figures["features"]}
    assert [features["home"][field] for field in ("unseen_rate", "unseen_status", "psi_status")] == [
        0.25,
        "higher",
        "major_shift",
    ]
    assert features["savings"]["missing_rate"] == sum(row["savings"] is None for row in rows) / 400
    api.score(model, EXAMPLE_APPLICANT), api.score(model, EXAMPLE_APPLICANT)
    assert api.read(path)["predictions"] == 402


@pytest.mark.both_databases
def test_a_backtest_counts_swaps_and_leaves_the_log_alone(api, loans):
    model = api.train(loans, **QUICK, ignore=["region"])["model"]
    api.train(loans, model, **CREDIT, algorithm="knn", preset="textbook")
    rows = list(loan_book.loans(300, seed=1))
    then = api.score_batch(model, rows)
    api.score(model, {name: value for name, value in EXAMPLE_APPLICANT.items() if name != "region"})
    api.report_outcomes(model, {row["loan_id"]: row["status"] for row in rows})
    now = api.score_batch(model, rows, version=2)  # in the shadow, so not what was decided
    log = api.everything(f"/v1/models/{model}/predictions", limit=1000)
    result = api.ok("POST", f"/v1/models/{model}/backtests", json={"version": 2})
    assert (result["applications"], result["unscorable"], result["unscorable_fields"]) == (
        300,
        1,
        {"region": 1},
    )
    swapped_in = [
        row
        for row, old, new in zip(rows, then, now, strict=True)
        if old["decision"] != "approve" == new["decision"]
    ]
    assert result["swap_in"]["application_ids"] == [row["loan_id"] for row in swapped_in] != []
    assert result["swap_in"]["bad"] == sum(row["status"] == "default" for row in swapped_in)
    same = api.ok("POST", f"/v1/models/{model}/backtests", json={})
    assert (same["swap_in"]["count"], same["swap_out"]["count"], same["logged"]) == (0, 0, same["challenger"])
    closed = api.ok(
        "POST", f"/v1/models/{model}/backtests", json={"policy": {"approve_below": 0, "decline_above": 0}}
    )
    assert closed["swap_out"]["count"] == closed["logged"]["decisions"]["approve"]["count"] > 0
    assert api.everything(f"/v1/models/{model}/predictions", limit=1000) == log


@pytest.mark.both_databases
def test_a_dataset_needs_outcomes_to_be_made_of(api, model):
    refusal(api.post(f"/v1/models/{model}/datasets", json={"name": model}), 422, "no_outcomes")
    refusal(api.get(f"/v1/datasets/{model}"), 404)


def test_metrics_add_up_across_processes_and_logs_hold_no_secrets(tmp_path, sqlite_url):
    with Server(tmp_path, sqlite_url, "--workers", "2") as server:
        model, scorer = server.api.train_on_loans(300)["model"], server.client_with_role("scorer")
        applicant = EXAMPLE_APPLICANT | {"home": "secret-home"}
        for _ in range(30):
            scorer.score(model, applicant, "secret-id", {"Connection": "close"})
        refused = scorer.try_score(
            model, applicant | {"income": "secret-income"}, headers={"X-Request-ID": "mine-1"}
        )
        assert refused.headers["x-request-id"] == refused.json()["request_id"] == "mine-1"
        scorer.get(f"/v1/models/{model}/predictions", params={"application_id": "secret-id"})
        server.api.ok("DELETE", f"/v1/models/{model}/applications/secret-id")
        metrics = server.api.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(metrics) for sample in family.samples]

    def total(name, **labels):
        return sum(
            each.value for each in samples if each.name == name and labels.items() <= each.labels.items()
        )

    route = {"method": "POST", "route": "/v1/models/{name}/predictions"}
    assert total("loanleaf_decisions_total", model=model, version="1") == 30
    assert total("loanleaf_requests_total", **route, status="200") == 30
    assert total("loanleaf_request_duration_seconds_count", **route) == 31
    assert total("loanleaf_jobs", status="ready") == 2
    lines = [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]
    assert [(each["status"], each["caller"]) for each in lines if each.get("request_id") == "mine-1"] == [
        (422, "scorer")
    ]
    assert not any(secret in server.output + metrics for secret in ("secret-", scorer.key, server.api.key))
