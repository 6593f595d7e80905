"""Small tables for the tests of training."""

import csv
import math
import random
from dataclasses import replace

from app.core.table import Column, Table
from tests.data import TEXTBOOK


def column(name, values, kind=None):
    values = [float(value) if isinstance(value, int) else value for value in values]
    numeric = any(isinstance(value, float) for value in values)
    return Column(name, kind or ("number" if numeric else "category"), values)


def table(**columns):
    made = [each if isinstance(each, Column) else column(name, each) for name, each in columns.items()]
    return Table([str(number) for number in range(1, len(made[0].values) + 1)], made)


def with_columns(base, **columns):
    return replace(base, columns=[*base.columns, *table(**columns).columns])


def values(base, name):
    return next(column.values for column in base.columns if column.name == name)


def rows_of(base, positions):
    """Numbered afresh, as a file with these rows would be."""
    return table(**{c.name: replace(c, values=[c.values[at] for at in positions]) for c in base.columns})


def textbook(name):
    with (TEXTBOOK / f"{name}.csv").open(newline="") as file:
        return table(**{header: cells for header, *cells in zip(*csv.reader(file), strict=True)})


def loans(count=600, seed=0):
    """Synthetic loans, a quarter of them bad. Risk rises with debt and renting, and falls with income."""
    rng = random.Random(seed)
    income = [round(rng.lognormvariate(10.5, 0.4)) for _ in range(count)]
    debt = [round(rng.uniform(5, 60), 1) for _ in range(count)]
    home = rng.choices(["own", "rent", "family"], k=count)
    savings = [None if rng.random() < 0.2 else rng.randrange(50) * 100 for _ in range(count)]
    risks = [
        -1.9 + (ratio - 30) / 15 - 1.5 * (math.log(earned) - 10.5) + (lives == "rent")
        for earned, ratio, lives in zip(income, debt, home, strict=True)
    ]
    status = ["B" if rng.random() < 1 / (1 + math.exp(-risk)) else "G" for risk in risks]
    return table(income=income, debt=debt, home=home, savings=savings, status=status)
