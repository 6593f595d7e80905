"""The synthetic loan book, with outcomes that also depend on features in combination.

The book's own risk is nearly a sum of one effect for each feature, which a forest learns with few trees.
"""

import random
from collections.abc import Iterator

from app.demo import loan_book
from app.demo.loan_book import Loan
from tests.harness.client import CREDIT

# `region` is a location, which is a feature only when it is named.
TRAINING = {**CREDIT, "features": list(loan_book.FEATURES)}
CHANCE_OF_CHANGE = 0.7


def loans(count: int, seed: int = 0) -> Iterator[Loan]:
    rng = random.Random(f"interactions {seed}")
    for loan in loan_book.loans(count, seed):
        if _is_protected(loan) and rng.random() < CHANCE_OF_CHANGE:
            loan[loan_book.TARGET] = loan_book.GOOD_LABEL
        if _is_exposed(loan) and rng.random() < CHANCE_OF_CHANGE:
            loan[loan_book.TARGET] = loan_book.BAD_LABEL
        yield loan


def _is_exposed(loan: Loan) -> bool:
    return (
        (loan["employment"] == "self-employed" and loan["purpose"] == "business")
        or (loan["utilisation"] > 65 and loan["enquiries"] >= 2 and loan["open_accounts"] > 9)
        or (loan["channel"] == "broker" and loan["verified"] == "no" and loan["amount"] > 18_000)
        or (loan["home"] == "rent" and loan["debt_ratio"] > 33 and loan["term"] == "60 months")
        or (loan["region"] == "coast" and loan["payment_method"] == "card" and loan["income"] < 50_000)
    )


def _is_protected(loan: Loan) -> bool:
    return (
        (loan["guarantor"] == "yes" and loan["bureau_score"] < 670)
        or (loan["checking"] == "overdrawn" and (loan["savings"] or 0) > 4000)
        or (loan["months_since_late"] is not None and (loan["years_employed"] or 0) > 8)
    )
