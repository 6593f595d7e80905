import json
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from app.demo import loan_book
from app.services.predictions import gauges, monitoring
from app.store.tables import artifacts
from tests.harness.server import Process, wait_until

RULES = Path(__file__).parents[2] / "deploy" / "alerts.yml"
YEAR = datetime.now(UTC).year + 1


def samples(api):
    return [
        each for family in text_string_to_metric_families(api.get("/metrics").text) for each in family.samples
    ]


def gauge(api, name, **labels):
    return [
        each.value
        for each in samples(api)
        if each.name == f"loanleaf_{name}" and labels.items() <= each.labels.items()
    ]


def weaker(seed, count=300):
    return [row | {"bureau_score": row["bureau_score"] - 60} for row in loan_book.loans(count, seed)]


@pytest.fixture
def own(start):
    server = start()
    server.api.train_on_loans(1000, model="risk")
    return server


@pytest.mark.both_databases
def test_the_worker_follows_each_change_and_rests_between_them(own):
    api = own.api

    def catches_up():
        own.index_log()
        was_due = gauges.is_due(own.store)
        own.refresh_gauges()
        return was_due and not gauges.is_due(own.store)

    assert (catches_up(), gauge(api, "monitoring_version", model="risk", alias="champion")) == (True, [1])
    api.promote("risk", 1, policy={"approve_below": 0.1, "decline_above": 0.3})
    assert catches_up()
    answers = api.score_batch("risk", rows := weaker(1))
    assert gauge(api, "feature_psi") == [], "a scrape counts nothing"
    assert catches_up()
    psi = api.read("/v1/models/risk/monitoring")["latest"]["feature_psi"]["bureau_score"]
    assert gauge(api, "feature_psi", model="risk", feature="bureau_score") == [psi]
    assert gauge(api, "monitoring_status", feature="bureau_score", status="major_shift") == [1]
    assert gauge(api, "monitoring_alarm", measure="feature", feature="bureau_score") == [1]
    assert not catches_up()

    api.report_outcomes("risk", {row["loan_id"]: row["status"] for row in rows[:50]})
    assert (catches_up(), gauge(api, "monitoring_outcomes")) == (True, [50])
    referred = [each for each in answers if each["decision"] == "refer"]
    api.ok(
        "POST", f"/v1/predictions/{referred[0]['id']}/reviews", json={"decision": "approve", "note": "Fine."}
    )
    assert (catches_up(), gauge(api, "referrals_waiting")) == (True, [len(referred) - 1])
    api.ok("DELETE", f"/v1/models/risk/applications/{rows[0]['loan_id']}")
    assert (catches_up(), gauge(api, "monitoring_predictions")) == (True, [299])
    api.ok("DELETE", "/v1/models/risk/aliases/champion")
    assert (catches_up(), gauge(api, "monitoring_version"), gauge(api, "feature_psi")) == (True, [], [])


def test_new_predictions_in_a_large_log_leave_its_old_months_unread(own, calendar, monkeypatch):
    api, counted, monitor = own.api, [], monitoring.monitor
    monkeypatch.setattr(gauges, "_LARGE_LOG", 500)
    for month in (1, 2):
        calendar.go_to(datetime(YEAR, month, 15, tzinfo=UTC))
        api.score_batch("risk", list(loan_book.loans(300, month)))
    api.report_outcomes("risk", {row["loan_id"]: row["status"] for row in loan_book.loans(300, 1)})
    own.refresh_gauges()
    calendar.go_to(datetime(YEAR, 3, 15, tzinfo=UTC))
    api.score_batch("risk", weaker(3))
    with monkeypatch.context() as patch:
        patch.setattr(monitoring, "monitor", lambda *args: counted.append(monitor(*args)) or counted[-1])
        own.refresh_gauges()
    assert [each.predictions for each in counted] == [600]
    (reading,) = gauges.read(own.store)
    assert reading.model_dump(mode="json")["latest"] == api.read("/v1/models/risk/monitoring")["latest"]


def test_a_model_that_cannot_be_monitored_is_named_and_stops_no_other(own):
    with own.database() as connection:
        connection.execute(update(artifacts).values(content=b"{}"))
    own.api.train_on_loans(100, model="other")
    own.refresh_gauges()
    assert [gauge(own.api, "monitoring_failed", model=name) for name in ("risk", "other")] == [[1], [0]]
    assert not gauges.is_due(own.store)


def test_a_real_worker_computes_them_unasked(own, tmp_path):
    own.api.score_batch("risk", weaker(1))
    with Process(tmp_path, own.database_url, "worker"):
        assert wait_until(lambda: gauge(own.api, "monitoring_predictions", model="risk") == [300], 120)


def test_the_shipped_rules_ring_for_a_real_scrape_and_not_for_a_shadow(own, tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    api = own.api
    api.promote("risk", 1, "trial", shadow=True)
    for alias in ("champion", "trial"):
        api.score_batch("risk", rows := weaker(1, 600), alias=alias)
    api.report_outcomes("risk", {row["loan_id"]: "default" for at, row in enumerate(rows) if at % 10})
    api.report_outcomes("risk", {row["loan_id"]: "repaid" for row in rows[::10]})
    own.refresh_gauges()
    subprocess.run(["promtool", "check", "metrics"], input=api.get("/metrics").content, check=True)

    def series(name, labels, values):
        listed = ",".join(f"{label}={json.dumps(value)}" for label, value in labels.items())
        return {"series": f"{name}{{{listed}}}", "values": values}

    def firing(test_input, *expected):
        rung = 'count by (alertname, alias) (ALERTS{alertstate="firing"}) > bool 0'
        wanted = [{"labels": labels, "value": 1} for labels in expected]
        return {
            "interval": "1m",
            "input_series": test_input,
            "promql_expr_test": [{"expr": rung, "eval_time": "90m", "exp_samples": wanted}],
        }

    scraped = [
        series(each.name, each.labels, f"{each.value}x90")
        for each in samples(api)
        if each.labels.get("model") == "risk"
    ]
    model_alerts = ("ModelDecayed", "DecisionsShifted", "FeatureShifted")
    stalled = [
        series("loanleaf_decisions_total", {"model": "risk"}, "0+5x90"),
        series("loanleaf_monitoring_timestamp_seconds", {"model": "risk"}, "0x90"),
        series("loanleaf_monitoring_failed", {"model": "risk", "alias": "champion"}, "1x90"),
        series("loanleaf_requests_total", {"status": "503"}, "0+5x90"),
    ]
    tests = [
        firing(scraped, *(f'{{alertname="Loanleaf{name}",alias="champion"}}' for name in model_alerts)),
        firing(
            stalled,
            '{alertname="LoanleafMonitoringStale"}',
            '{alertname="LoanleafMonitoringFailed",alias="champion"}',
            '{alertname="LoanleafServerErrors"}',
        ),
        firing([stalled[0], stalled[1] | {"values": "0+60x90"}]),
    ]
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(RULES)], "tests": tests}))
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", RULES], check=True)
    subprocess.run(["promtool", "test", "rules", tmp_path / "test.json"], check=True)
