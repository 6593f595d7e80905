"""Every way in gets its decision from the one function, and one policy decides alike on all of them."""

import csv
import io
import json

import pytest
from click.testing import CliRunner

from app.cli import main
from app.core.decision.decider import Decider, Reason, Verdict
from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import QUICK, as_csv
from tests.harness.server import environment
from tests.pages.visitor import Visitor

POLICY = {
    "rules": [
        {"when": "age < 18", "then": "decline", "code": "K1", "text": "You must be 18 or over."},
        {"when": "share > 0.42 AND NOT insured", "then": "refer", "code": "R1", "text": "A large loan."},
    ],
    "grades": [{"grade": "A", "below": 0.08, "terms": {"rate": 6.9}}, {"grade": "B", "below": 1}],
}


def by_every_way(server, model, applicants):
    """For each way in, the decisions and the first reasons' codes."""

    def short(answer):
        return answer["decision"], answer["reasons"][0]["code"] if answer["reasons"] else ""

    def from_csv(text):
        return [(row["decision"], row["reason_1"]) for row in csv.DictReader(io.StringIO(text))]

    api, table = server.api, as_csv(applicants)
    batch = f"/v1/models/{model}/predictions/batch"
    singles = [api.score(model, each) for each in applicants]
    tensors = [
        {
            "name": name,
            "shape": [len(applicants)],
            "datatype": "BYTES",
            "data": [each[name] for each in applicants],
        }
        for name in applicants[0]
    ]
    inferred = api.ok("POST", f"/v2/models/{model}/infer", json={"inputs": tensors})["outputs"]
    outputs = {each["name"]: each["data"] for each in inferred}
    command = CliRunner().invoke(
        main, ["score", "-", "--model", model], table, environment(server.database_url)
    )
    assert command.exit_code == 0, command.output
    return {
        "single": list(map(short, singles)),
        "keyed": [
            short(api.score(model, each, headers={"Idempotency-Key": f"{model}{at}"}))
            for at, each in enumerate(applicants)
        ],
        "JSON batch": list(map(short, api.ok("POST", batch, json=applicants)["predictions"])),
        "CSV batch": from_csv(api.post(batch, content=table, headers={"Accept": "text/csv"}).text),
        "Open Inference": [
            short({"decision": decision, "reasons": json.loads(reasons)})
            for decision, reasons in zip(outputs["decision"], outputs["reasons"], strict=True)
        ],
        "command line": from_csv(command.stdout),
        "replay": [
            short(api.ok("POST", f"/v1/predictions/{each['id']}/replay")["replayed"]) for each in singles
        ],
    }


def test_a_stand_in_decision_function_is_obeyed_on_every_way_in(server, api, model, monkeypatch):
    applicants = loan_book.applicants(12)
    assert "approve" in [each["decision"] for each in api.score_batch(model, applicants)]
    refusal = Verdict("decline", "rule", [Reason(None, None, None, "NO", "Nobody.")], (), None)
    monkeypatch.setattr(Decider, "decide", lambda *_: refusal)

    ways = by_every_way(server, model, applicants)
    assert ways == {way: [("decline", "NO")] * len(applicants) for way in ways}
    large = api.score_batch(model, applicants * 420, dry_run=True)
    assert {each["decision"] for each in large} == {"decline"}
    backtest = api.ok("POST", f"/v1/models/{model}/backtests", json={})
    assert backtest["challenger"]["decisions"]["decline"]["count"] == backtest["applications"] > 0
    with Visitor(server) as visitor:
        visitor.sign_in(api.key)
        assert "Nobody." in visitor.try_applicant(model, EXAMPLE_APPLICANT).text


@pytest.mark.both_databases
def test_one_policy_decides_alike_on_every_way_in(server, api, loans):
    model = api.train(loans, **QUICK, derived={"share": "amount / income"})["model"]
    api.promote(model, 1, policy=POLICY)
    applicants = [
        each | {"age": [30, 17, None, 45, 52][at % 5], "insured": [False, "yes", False][at % 3]}
        for at, each in enumerate(loan_book.applicants(40))
    ]
    ways = by_every_way(server, model, applicants)
    assert ways == dict.fromkeys(ways, ways["single"])
    assert {("decline", "K1"), ("refer", "R1"), ("refer", ""), ("approve", "")} <= set(ways["single"])
    backtest = api.ok("POST", f"/v1/models/{model}/backtests", json={})
    assert backtest["challenger"]["decisions"] == backtest["logged"]["decisions"]
    assert (backtest["swap_in"]["count"], backtest["swap_out"]["count"], backtest["unscorable"]) == (0, 0, 0)
