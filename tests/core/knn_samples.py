"""Samples and shorthands that the k-NN tests share."""

import csv
from functools import cache

from app.core import knn
from app.core.learner import BAD, Sample
from app.core.table import Column
from app.demo import loan_book
from tests.core.learners import rows_of
from tests.data import TEXTBOOK

METRICS = ["overlap", "gower", "learned"]


def sample_of(rows, labels, ids=None, **options):
    columns = list(zip(*rows, strict=True))
    features = [
        Column(f"f{at:02}", "number" if any(isinstance(v, float) for v in values) else "category", values)
        for at, values in enumerate(columns)
    ]
    classes = max(max(labels) + 1, 2)
    ids = ids or [f"r{number:05}" for number in range(len(rows))]
    return Sample(features, labels, classes, ids, classes == 2, **options)


def fit(sample, preset="textbook", **params):
    return knn.fit(sample, preset, params, lambda _: None)


def risk(model, row):
    return model.estimate(row).probabilities[BAD]


def book(count, seed=0):
    loans = list(loan_book.loans(count, seed))
    rows = [
        [float(loan[name]) if isinstance(loan[name], int) else loan[name] for name in loan_book.FEATURES]
        for loan in loans
    ]
    return sample_of(rows, [int(loan[loan_book.TARGET] == loan_book.BAD_LABEL) for loan in loans])


def with_reference(model, sample, below):
    approved = [row for row in rows_of(sample) if risk(model, row) < below]
    model.set_reference(list(zip(*approved, strict=True)))
    return model


@cache
def five_applicants():
    with (TEXTBOOK / "five_applicants.csv").open() as file:
        _, *people = csv.reader(file)
    labels = [int(person[4] == "Poor") for person in people]
    return sample_of([person[1:4] for person in people], labels, [person[0] for person in people])


@cache
def loan_history():
    return book(1500)


@cache
def new_applicants():
    return book(400, seed=1)


@cache
def tuned(metric):
    return with_reference(fit(loan_history(), "auto", metric=metric), loan_history(), 1 / 6)
