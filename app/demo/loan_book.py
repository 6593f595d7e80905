"""A synthetic loan book: an id, a date, 20 mixed features with blanks, and an outcome that follows them."""

import argparse
import csv
import math
import random
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from typing import TextIO

Loan = dict[str, str | float | None]

ID, DATE, TARGET, BAD_LABEL, GOOD_LABEL = "loan_id", "issued", "status", "default", "repaid"

# Each category with what it adds to the log-odds of default.
CATEGORIES: dict[str, dict[str, float]] = {
    "home": {"mortgage": -0.2, "rent": 0.3, "own": -0.4, "family": 0.1},
    "purpose": {"car": -0.2, "debt": 0.2, "repairs": 0, "business": 0.7, "medical": 0.3, "holiday": 0.1},
    "employment": {"permanent": -0.3, "contract": 0.3, "self-employed": 0.4, "retired": -0.1},
    "checking": {"overdrawn": 0.8, "low": 0.2, "healthy": -0.6, "none": 0},
    "term": {"36 months": 0, "60 months": 0.35},
    "verified": {"yes": -0.15, "no": 0.15},
    "guarantor": {"no": 0, "yes": -0.4},
    "channel": {"branch": -0.1, "online": 0, "broker": 0.25},
    "region": dict.fromkeys(["north", "south", "east", "west", "central", "coast", "islands"], 0),
    "payment_method": {"direct debit": -0.1, "transfer": 0.1, "card": 0},
}
NUMBERS = (
    "amount",
    "income",
    "debt_ratio",
    "bureau_score",
    "utilisation",
    "years_employed",
    "months_since_late",
    "open_accounts",
    "enquiries",
    "savings",
)
FEATURES = (*NUMBERS, *CATEGORIES)
_CHOICES = {name: tuple(effects) for name, effects in CATEGORIES.items()}
_FIRST_DAY = date(2022, 1, 1)


def loans(count: int, seed: int = 0) -> Iterator[Loan]:
    """The same seed gives the same loans, and different seeds give different ids."""
    rng = random.Random(seed)
    for number in range(1, count + 1):
        applicant, log_odds = _applicant(rng)
        defaulted = rng.random() < 1 / (1 + math.exp(-log_odds))
        yield {
            ID: f"L{seed}-{number:07}",
            DATE: (_FIRST_DAY + timedelta(days=rng.randrange(1096))).isoformat(),
            **applicant,
            TARGET: BAD_LABEL if defaulted else GOOD_LABEL,
        }


def applicants(count: int, seed: int = 1) -> list[Loan]:
    return [{name: loan[name] for name in FEATURES} for loan in loans(count, seed)]


def write_csv(file: TextIO, count: int, seed: int = 0) -> None:
    writer = csv.writer(file)
    writer.writerow([ID, DATE, *FEATURES, TARGET])
    writer.writerows(loan.values() for loan in loans(count, seed))


def _applicant(rng: random.Random) -> tuple[Loan, float]:
    strain = rng.gauss(0, 1)  # unobserved; it makes the features correlate, as real ones do
    income = round(rng.lognormvariate(10.8 - 0.1 * strain, 0.45), -1)
    amount = round(income * rng.uniform(0.05, 0.5), -2)
    debt_ratio = round(min(max(rng.gauss(26 + 4 * strain, 8), 2), 65), 1)
    bureau_score = round(min(max(rng.gauss(690 - 35 * strain, 40), 420), 850))
    utilisation = round(min(max(rng.gauss(45 + 12 * strain, 20), 0), 120), 1)
    years_employed = round(rng.expovariate(1 / 7), 1)
    months_since_late = rng.randint(1, 72) if rng.random() < 0.35 + 0.1 * strain else None
    enquiries = int(rng.expovariate(1) * max(1.3 + 0.4 * strain, 0.2))
    applicant: Loan = {
        "amount": amount,
        "income": income,
        "debt_ratio": debt_ratio,
        "bureau_score": bureau_score,
        "utilisation": utilisation,
        "years_employed": None if rng.random() < 0.06 else years_employed,
        "months_since_late": months_since_late,
        "open_accounts": rng.randint(1, 18),
        "enquiries": enquiries,
        "savings": None if rng.random() < 0.15 else round(rng.lognormvariate(8 - 0.4 * strain, 1.1), 2),
    }
    log_odds = (
        -3.1
        + (690 - bureau_score) / 75
        + (debt_ratio - 26) / 25
        + 2.5 * amount / income
        + 0.12 * enquiries
        - 0.03 * years_employed
        + (0.7 if utilisation > 80 else 0)
        + (0.8 if months_since_late is not None and months_since_late <= 12 else 0)
    )
    for name, choices in _CHOICES.items():
        # The power makes earlier categories commoner.
        applicant[name] = choice = choices[int(rng.random() ** 1.6 * len(choices))]
        log_odds += CATEGORIES[name][choice]
    return applicant, log_odds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Writes synthetic loans to standard output, as CSV.")
    parser.add_argument("count", type=int, nargs="?", default=2000)
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other loans, with other ids")
    options = parser.parse_args()
    write_csv(sys.stdout, options.count, options.seed)
