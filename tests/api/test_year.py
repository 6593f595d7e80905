from datetime import UTC, datetime

import pytest

from app.demo import loan_book
from tests.harness.client import CREDIT

YEAR = datetime.now(UTC).year + 1
FEATURES = set(loan_book.FEATURES) - {"region"}  # which is left out as a location


def applications(month):
    """From July, applicants carry more debt."""
    rows = list(loan_book.loans(500, seed=month))
    for row in rows:
        row["debt_ratio"] = min(row["debt_ratio"] + 12 * (month > 6), 65)
        del row["issued"]
    return rows


@pytest.mark.both_databases
def test_a_year_in_service(start, calendar):
    server = start()
    api, scorer = server.api, server.client_with_role("scorer")
    api.upload(list(loan_book.loans(3000)), "history", id_column="loan_id")
    api.train("history", "risk", **CREDIT, algorithm="scorecard", date_column="issued")
    answers, loans = [], 0
    for month in range(1, 12):
        calendar.go_to(datetime(YEAR, month, 15, tzinfo=UTC))
        rows = applications(month)
        outcomes = {row["loan_id"]: row.pop("status") for row in rows}
        answers += scorer.score_batch("risk", rows)
        made = [each["application_id"] for each in answers[-500:] if each["decision"] == "approve"]
        loans += scorer.report_outcomes("risk", {each: outcomes[each] for each in made})["recorded"]

    monitoring = api.read("/v1/models/risk/monitoring")
    flagged = {
        month["month"]: [each["feature"] for each in month["features"] if each["psi"] >= 0.1]
        for month in monitoring["months"]
    }
    assert flagged == {f"{YEAR}-{month:02}": ["debt_ratio"] * (month > 6) for month in range(1, 12)}
    recent = api.read("/v1/models/risk/monitoring", since=f"{YEAR}-07-01")
    statuses = {each["feature"]: each["psi_status"] for each in recent["features"]}
    assert statuses == dict.fromkeys(FEATURES, "stable") | {"debt_ratio": "major_shift"}
    assert {alarm["feature"] for alarm in monitoring["alarms"]} - {None} == {"debt_ratio"}
    assert (monitoring["outcomes"]["count"], monitoring["outcomes"]["auc_status"]) == (loans, "as_expected")

    calendar.go_to(datetime(YEAR, 12, 1, tzinfo=UTC))
    dataset = api.ok("POST", "/v1/models/risk/datasets", json={"name": "year", "include_original": True})
    assert (dataset["rows"], [each["missing"] for each in dataset["columns"][:2]]) == (3000 + loans, [0, 0])
    assert api.train("year", "risk", **CREDIT, algorithm="scorecard", date_column="issued")["version"] == 2
    backtest = api.ok("POST", "/v1/models/risk/backtests", json={"version": 2})
    assert (backtest["applications"], backtest["unscorable"]) == (5500, 0)
    assert min(backtest["swap_in"]["count"], backtest["swap_out"]["count"]) > 0
    assert (backtest["seen_in_training"], backtest["challenger"]["auc"]) == (loans, None)

    api.promote("risk", 2)
    assert scorer.score("risk", rows[0])["version"] == 2
    calendar.go_to(datetime(YEAR, 12, 20, tzinfo=UTC))
    api.ok("POST", "/v1/models/risk/aliases/champion/rollback", json={"from_version": 2})
    assert scorer.score("risk", rows[0])["version"] == 1
    assert api.read("/v1/models/risk/aliases/champion", at=f"{YEAR}-12-10")["version"] == 2

    declined = next(each for each in answers if each["decision"] == "decline")
    (stored,) = api.read("/v1/models/risk/predictions", application_id=declined["application_id"])["items"]
    assert stored["created_at"].startswith(f"{YEAR}-01-1")
    assert stored["reasons"] == declined["reasons"] != []
    assert (
        api.read("/v1/models/risk/aliases/champion", at=stored["created_at"])["version"] == stored["version"]
    )
    assert api.ok("POST", f"/v1/predictions/{stored['id']}/replay")["same"]
