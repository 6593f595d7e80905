"""Samples for the tests of trees, forests and exports."""

import csv
import random

from app.core import id3
from app.core.learner import Sample
from app.core.table import Column
from app.demo import loan_book

NAMES = ["G", "B"]


def sample_of(outcomes, *, monotone=None, special_codes=None, **columns):
    """Outcomes are G and B for a credit model, or else class numbers. Numbers make a number column."""
    credit = set(outcomes) <= set(NAMES)
    labels = [NAMES.index(outcome) for outcome in outcomes] if credit else list(outcomes)
    features = [
        Column(name, "category", values)
        if any(isinstance(value, str) for value in values)
        else Column(name, "number", [None if value is None else float(value) for value in values])
        for name, values in sorted(columns.items())
    ]
    ids = [str(number) for number in range(len(labels))]
    return Sample(features, labels, max(max(labels) + 1, 2), ids, credit, monotone or {}, special_codes or {})


def read_sample(path, target, bad=None, ignore=()):
    """The sample and its class names."""
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    columns = {name: _typed([row[name] for row in rows]) for name in rows[0] if name not in (target, *ignore)}
    if bad is not None:
        return sample_of([NAMES[row[target] == bad] for row in rows], **columns), NAMES
    names = list(dict.fromkeys(row[target] for row in rows))
    return sample_of([names.index(row[target]) for row in rows], **columns), names


def _typed(cells):
    try:
        return [float(cell) if cell else None for cell in cells]
    except ValueError:
        return [cell or None for cell in cells]


def loans(count, seed=0, **options):
    book = list(loan_book.loans(count, seed))
    outcomes = [NAMES[loan[loan_book.TARGET] == loan_book.BAD_LABEL] for loan in book]
    return sample_of(
        outcomes, **options, **{name: [loan[name] for loan in book] for name in loan_book.FEATURES}
    )


def awkward(seed, size=600, **options):
    """Blanks, special codes, rare categories and more categories than fit a byte, each with some signal."""
    rng = random.Random(seed)
    columns = {
        "amount": [rng.choice([None, *[round(rng.uniform(0, 99), 2)] * 9]) for _ in range(size)],
        "home": [rng.choice([None, "rent", "own", "Family", "BOAT"]) for _ in range(size)],
        "late": [rng.choice([-9, -8, 99, None, *range(8)]) for _ in range(size)],
        "town": [f"t{int(rng.random() ** 4 * size * 2)}" for _ in range(size)],
    }
    outcomes = [
        NAMES[rng.random() < 0.1 + 0.3 * (late in (-9, 7)) + 0.2 * (home == "rent") + (amount or 70) / 300]
        for amount, home, late, _ in zip(*columns.values(), strict=True)
    ]
    return sample_of(outcomes, special_codes={"late": [-9, -8, -7, 99]}, **options, **columns)


def strangers(sample, count=300, seed=0):
    """Rows that mix the records' values, with blanks, new categories and numbers out of range."""
    rng = random.Random(seed)

    def value(column):
        new = ["never seen"] if column.type == "category" else [-1e9, 1e9, -7.0]
        return rng.choice([None, *new]) if rng.random() < 0.15 else rng.choice(column.values)

    return [tuple(map(value, sample.features)) for _ in range(count)]


def fit(sample, preset="textbook", algorithm=id3, **params):
    return algorithm.fit(sample, preset, params, lambda share: None)


def risk(model, *row):
    return model.estimate(row).probabilities[1]
