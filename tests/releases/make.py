"""Saves a small database made by this release, which every later one must open.

Run as `python -m tests.releases.make`.
"""

import gzip
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from app.demo import loan_book
from tests.data import TEXTBOOK
from tests.harness.client import CREDIT, as_csv
from tests.harness.server import Server

SETTINGS = [
    {"monotone": {"income": "decreasing"}, "special_codes": {"enquiries": [0]}, "date_column": "issued"},
    {"preset": "textbook"},
    {"algorithm": "knn"},
    {"algorithm": "knn", "preset": "textbook"},
    {"algorithm": "forest", "params": {"trees": 5}},
    {"algorithm": "scorecard", "derived": {"share": "amount / income"}},
]


def fill(api):
    api.upload(list(loan_book.loans(300)), "loans", id_column="loan_id")
    for settings in SETTINGS:
        api.train("loans", "credit", **CREDIT, **settings)
    api.ok("DELETE", "/v1/datasets/loans/records/L0-0000007")
    reworded = {"bureau_score": {"code": "R1", "text": "Low bureau score."}}
    api.promote(
        "credit",
        1,
        policy={
            "approve_below": 0.1,
            "decline_above": 0.2,
            "reasons": reworded,
            "refer_if_missing": ["savings"],
        },
    )
    rows = list(loan_book.loans(20, seed=1))
    rows[0] |= {"home": "boat", "income": 1.0}
    for number in range(2, len(SETTINGS) + 1):
        api.score_batch("credit", rows, version=number)
    api.score_batch("credit", as_csv(rows).replace(b",", b";").replace(b".", b","))
    policy = {
        "rules": [{"when": "share > 0.3", "then": "refer", "code": "R2", "text": "A large loan."}],
        "grades": [{"grade": "A", "below": 0.1, "terms": {"rate": 6.9}}, {"grade": "B", "below": 1}],
        "adjustable": ["amount"],
    }
    api.promote("credit", len(SETTINGS), "broker", policy=policy, note="For brokers.")
    api.promote("credit", 3, "challenger", shadow=True)
    api.score_batch("credit", rows[:5], alias="challenger")
    answers = api.score_batch("credit", rows[5:], {"Idempotency-Key": "brokers"}, alias="broker")
    review = {"decision": "decline", "note": "A synthetic review.", "reasons": ["Income is unverified."]}
    api.ok("POST", f"/v1/predictions/{answers[0]['id']}/reviews", json=review)
    api.report_outcomes("credit", {row["loan_id"]: row["status"] for row in rows})
    api.ok("DELETE", f"/v1/models/credit/applications/{rows[1]['loan_id']}")
    for name, settings in (
        ("five_applicants", {"target": "Risk", "bad_labels": ["Poor"], "algorithm": "knn"}),
        ("play_tennis", {"target": "Play"}),
    ):
        api.train(api.upload(TEXTBOOK / f"{name}.csv", name), name, **settings)
        api.score_batch(name, TEXTBOOK / f"{name}.csv")


def main():
    with tempfile.TemporaryDirectory() as folder:
        with Server(folder, None) as server:
            fill(server.api)
        with closing(sqlite3.connect(f"{folder}/loanleaf.db")) as database:
            database.execute("VACUUM INTO ?", [f"{folder}/copy"])
        target = Path(__file__).with_name(f"{version('loanleaf')}.sqlite.gz")
        target.write_bytes(gzip.compress(Path(folder, "copy").read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
