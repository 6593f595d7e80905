"""Monitoring's false and missed alarms, where only approved loans end: `python -m benchmarks.alarms`."""

import argparse
import os
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from app import expressions
from app.core.algorithms import ALGORITHMS
from app.core.decision.decider import Decider
from app.core.decision.policy import Policy, PolicyRule
from app.core.learner import BAD
from app.core.monitoring import counting, periods
from app.core.monitoring.alarms import Alarm
from app.core.monitoring.drift import Baseline
from app.core.monitoring.population import Population
from app.core.serving.binding import Binder
from app.core.serving.inputs import input_fields
from app.core.serving.model import Model, Profile
from app.core.serving.traces import Tracer
from app.core.table import Column, Table
from app.core.training import TrainingSpec, train
from app.core.values import ColumnFormat, as_text
from app.demo import loan_book
from benchmarks.accuracy import DATA_SETS, load

MONTHS, PER_MONTH, TRAINING_LOANS, POOL = 6, 1500, 3000, 60_000
SPEC = TrainingSpec(loan_book.TARGET, bad_labels=[loan_book.BAD_LABEL])
RULE = PolicyRule(
    expressions.parse(
        "bureau_score < 680", {"bureau_score": "number"}, want="condition", allow_unknown=False
    ),
    "decline",
    "K1",
    "The bureau score is too low.",
)

Loan = dict
# A month's traces, each with whether the loan would go bad and whether it was made.
Month = list[tuple[str, bool, bool]]


class Lender:
    """A trained version that decides applications and is monitored, without a database."""

    def __init__(self, loans: Sequence[Loan], spec: TrainingSpec) -> None:
        table = _table(loans)
        trained = train(table, spec)
        profile = Profile.of(trained, {each.name: ColumnFormat(each.type) for each in table.columns}, None)
        self._spec, self._model = spec, Model(spec.algorithm, trained.learner, profile)
        self._binder, self._tracer = Binder(profile, input_fields(profile, {})), Tracer(profile)
        self._baseline = Baseline(
            spec.algorithm, profile, Population.in_training(profile), profile.held_out, None
        )
        self.policy = trained.suggested_policy

    def decide(self, loans: Sequence[Loan], policy: Policy, referrals_approved: float = 0) -> Month:
        decider = Decider(self._model, policy, self._binder.positions)
        rows, warnings = zip(*map(self._binder.bind, loans), strict=True)
        estimates = self._model.learner.estimate_all(rows)
        decisions = [verdict.decision for verdict in map(decider.decide, rows, warnings, estimates)]
        results = zip(decisions, (each.probabilities[BAD] for each in estimates), strict=True)
        is_bad = [as_text(loan[self._spec.target]) in self._spec.bad_labels for loan in loans]
        is_made = [
            decision == "approve" or (decision == "refer" and at < referrals_approved * len(loans))
            for at, decision in enumerate(decisions)
        ]
        return list(zip(self._tracer.traces("", results, rows), is_bad, is_made, strict=True))

    def alarms(self, months: Sequence[Month], policies: Sequence[Policy]) -> Iterator[list[Alarm]]:
        """Those that stand at the end of each month."""
        texts = [
            [
                f"{at}2030{at + 1:02}{trace}{'gb'[is_bad] if is_made else ' '}"
                for trace, is_bad, is_made in month
            ]
            for at, month in enumerate(months)
        ]
        by_key = {str(at): policy for at, policy in enumerate(policies)}
        counted = list(counting.count_by_month(self._model.profile, by_key, texts).items())
        for end in range(1, len(counted) + 1):
            yield periods.latest(dict(counted[:end]), self._baseline).alarms


def simulate(lender: Lender, pool: Sequence[Loan], rng: random.Random) -> dict[str, bool]:
    """Whether each kind of run raised an alarm. A healthy run counts if any month does."""
    drawn = rng.sample(pool, MONTHS * PER_MONTH)
    loans, usual = [drawn[month::MONTHS] for month in range(MONTHS)], lender.policy
    cutoff = usual.approve_below
    stricter, ruled = Policy(cutoff * 0.6, cutoff * 1.5), replace(usual, rules=(RULE,))
    plain, changing = [usual] * MONTHS, [usual, stricter, stricter, *[ruled] * (MONTHS - 3)]
    healthy = [lender.decide(each, usual) for each in loans]
    busy = [lender.decide(each, policy, 0.5) for each, policy in zip(loans, changing, strict=True)]

    def caught(measure: str, last_months: list[Month]) -> bool:
        *_, standing = lender.alarms(healthy[: -len(last_months)] + last_months, plain)
        return any(alarm.measure == measure for alarm in standing)

    def moved(change: Callable[[Loan], Loan]) -> list[Month]:
        return [lender.decide([loan | change(loan) for loan in loans[-1]], usual)]

    def bad_rate(month: Month) -> float:
        return sum(is_bad and is_made for _, is_bad, is_made in month) / sum(each[2] for each in month)

    def at_random(month: Month) -> Month:
        rate = bad_rate(month)
        return [(trace, rng.random() < rate, is_made) for trace, _, is_made in month]

    extra = bad_rate(healthy[-1]) / (1 - bad_rate(healthy[-1]))
    doubled = [(trace, is_bad or rng.random() < extra, is_made) for trace, is_bad, is_made in healthy[-1]]
    return {
        "Healthy": any(lender.alarms(healthy, plain)),
        "Healthy, with new cut-offs, a rule and reviews": any(lender.alarms(busy, changing)),
        "A feature moves by half its deviation": caught(
            "feature", moved(lambda loan: {"bureau_score": loan["bureau_score"] - 27})
        ),
        "The bad rate doubles": caught("bad_rate", [doubled]),
        "The score stops ranking for three months": caught("auc", list(map(at_random, healthy[-3:]))),
    }


def public_run(folder: Path, name: str, algorithm: str, seed: int = 0) -> list[Alarm]:
    """Trains on a random half of a public set, and takes the rest as three months of applications."""
    (target, bad_label), table = DATA_SETS[name], load(folder, name)
    names = [column.name for column in table.columns]
    loans = [
        dict(zip(names, row, strict=True)) for row in zip(*(c.values for c in table.columns), strict=True)
    ]
    random.Random(seed).shuffle(loans)
    lender = Lender(loans[::2], TrainingSpec(target, bad_labels=[bad_label], algorithm=algorithm))
    months = [lender.decide(loans[1::2][month::3], lender.policy) for month in range(3)]
    return [alarm for standing in lender.alarms(months, [lender.policy] * 3) for alarm in standing]


def _table(loans: Sequence[Loan]) -> Table:
    columns = []
    for name in loans[0]:
        values = [float(loan[name]) if type(loan[name]) is int else loan[name] for loan in loans]
        is_number = any(type(value) is float for value in values)
        columns.append(Column(name, "number" if is_number else "category", values))
    return Table([str(number) for number in range(len(loans))], columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", default=list(ALGORITHMS))
    parser.add_argument("--runs", type=int, default=25, help="for each algorithm, each with its own training")
    parser.add_argument(
        "--data", default=os.environ.get("LOANLEAF_TEST_DATA"), help="the public sets' folder"
    )
    options = parser.parse_args()
    pool = list(loan_book.loans(POOL, seed=-1))
    for algorithm in options.algorithms:
        raised: Counter[str] = Counter()
        for seed in range(2, options.runs + 2):
            lender = Lender(list(loan_book.loans(TRAINING_LOANS, seed)), replace(SPEC, algorithm=algorithm))
            raised.update(simulate(lender, pool, random.Random(seed)))
        for kind, count in raised.items():
            print(f"| {algorithm} | {kind} | an alarm in {count:d} of {options.runs} runs |", flush=True)
        for name in DATA_SETS if options.data else ():
            details = [alarm.detail for alarm in public_run(Path(options.data), name, algorithm)]
            print(f"| {algorithm} | {name} | {' '.join(details) or 'no alarm'} |", flush=True)


if __name__ == "__main__":
    main()
