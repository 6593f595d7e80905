"""What ten rules and three derived fields add to a score, through the service's own reader and scorer.

The derived fields are read only by the rules, so both sides score with the same tree.
"""

import argparse
from collections.abc import Iterator
from contextlib import closing
from functools import partial

import orjson
from msgspec import Raw

from app.demo import loan_book
from app.schemas.answers import Prediction
from app.schemas.scoring import VersionChoice
from app.services.scoring.model_cache import ModelCache
from app.services.scoring.scorer import Scorer
from app.settings import Settings
from app.store.database import Database
from benchmarks import interacting_book, servers
from benchmarks.measure import compare, timed

APPLICANTS = 1000
DERIVED = {
    "loan_to_income": "amount / income",
    "monthly_payment": "amount / CASE WHEN term = '60 months' THEN 60 ELSE 36 END",
    "savings_cover": "COALESCE(savings, 0) / amount",
}
CONDITIONS = {
    "income < 15000": "decline",
    "bureau_score < 540": "decline",
    "debt_ratio > 50 AND guarantor = 'no'": "decline",
    "loan_to_income > 0.49": "decline",
    "monthly_payment * 12 > income * 0.16": "refer",
    "savings_cover < 0.01 AND amount > 30000": "refer",
    "purpose IN ('business', 'holiday') AND amount > 35000": "refer",
    "months_since_late IS NOT NULL AND months_since_late BETWEEN 1 AND 2": "refer",
    "enquiries >= 7 OR utilisation > 110": "refer",
    "channel = 'broker' AND NOT verified = 'yes' AND amount > 25000": "refer",
}
RULES = [
    {"when": when, "then": then, "code": f"R{number}", "text": f"Rule {number} applies."}
    for number, (when, then) in enumerate(CONDITIONS.items(), 1)
]


def run(records: int, rounds: int) -> Iterator[str]:
    plain, ruled = _scorers(records)
    sent = [Raw(orjson.dumps(each)) for each in loan_book.applicants(APPLICANTS)]
    before, after = _together(plain, sent), _together(ruled, sent)
    assert [each.probability_bad for each in before] == [each.probability_bad for each in after]
    by_rule = sum(each.decided_by == "rule" for each in after)
    yield f"A rule decides {by_rule / APPLICANTS:.0%} of applicants.\n"
    yield "| CPU time of a score, id3 | Without | With | Added |\n|---|---|---|---|"
    for work, score in (("One at a time", _singly), ("In a batch", _together)):
        sides = (timed(partial(score, scorer, sent), APPLICANTS) for scorer in (ruled, plain))
        found = compare(work, "no rules", *sides, rounds)
        without, with_rules = found.theirs.cpu_seconds * 1e6, found.ours.cpu_seconds * 1e6
        yield f"| {work} | {without:.1f} µs | {with_rules:.1f} µs | {with_rules - without:.1f} µs |"


def _scorers(records: int) -> tuple[Scorer, Scorer]:
    """Without the rules and derived fields, and with them."""
    with servers.loanleaf() as server:
        server.api.upload(list(interacting_book.loans(records)), "loans", id_column=loan_book.ID)
        server.api.train("loans", "plain", **interacting_book.TRAINING)
        server.api.train("loans", "ruled", **interacting_book.TRAINING, derived=DERIVED)
        server.api.promote("ruled", 1, policy={"rules": RULES})
        with closing(Database(Settings(database_url=server.database_url))) as database:
            cache = ModelCache(database)
            return cache.current("plain", VersionChoice()), cache.current("ruled", VersionChoice())


def _singly(scorer: Scorer, sent: list[Raw]) -> None:
    for each in sent:
        row, warnings, _ = scorer.json_reader.read_one(each)
        scorer.answer([None], [None], [row], [warnings])


def _together(scorer: Scorer, sent: list[Raw]) -> list[Prediction]:
    read = scorer.json_reader.read(sent)
    return scorer.answer([None] * len(sent), read.ids, read.rows, read.warnings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=30_000, help="to train on")
    parser.add_argument("--rounds", type=int, default=31)
    for line in run(**vars(parser.parse_args())):
        print(line, flush=True)
