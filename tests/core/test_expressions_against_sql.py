"""Random expressions on random rows: the evaluator is held to SQLite, and the export to the evaluator."""

import random

import pytest
from sqlalchemy import Column, Double, Integer, MetaData, Table, Text, create_engine

from app.core.expressions import evaluator, to_sql
from app.expressions import parse

KNOWN = {"a": "number", "b": "number", "n": "number", "c": "category", "d": "date", "f": "flag"}
NUMBERS = [None, 0.0, 1.0, -1.0, 2.5, -7.25, 18.0, 1000.0]

# SQLite reads these just as we do, when numbers are written with a point and categories in one case.
SHARED = {
    "number": [
        *(f"<number> {sign} <number>" for sign in "+-*/"),
        "(<number>)",
        "- <number>",
        *(f"{name}(<number>)" for name in ("ABS", "CEIL", "SQRT", "LN", "LOG10")),
        *(f"{name}(<number>, <number>)" for name in ("COALESCE", "NULLIF", "MIN", "MAX")),
        "CASE WHEN <condition> THEN <number> WHEN <condition> THEN <number> ELSE <number> END",
        "CASE <category> WHEN 'x' THEN <number> END",
    ],
    "category": ["COALESCE(<category>, <category>)", "CASE WHEN <condition> THEN <category> END"],
    "condition": [
        *(f"<number> {sign} <number>" for sign in ("=", "<>", "<", "<=", ">", ">=")),
        "<condition> AND <condition>",
        "<condition> OR <condition>",
        "NOT (<condition>)",
        "(<condition>) IS NOT TRUE",
        "(<condition>) IS NULL",
        "<number> IS NOT NULL",
        "<category> IS NULL",
        "<number> BETWEEN <number> AND <number>",
        "<number> NOT IN (1.0, <number>)",
        "<number> IN (0.0, NULL)",
        "<category> <> <category>",
        "<category> IN ('x', 'it''s')",
    ],
}
LEAVES = {
    "number": ["a", "b", '"a"', "0.0", "2.0", "0.5", "18.0"],
    "category": ["c", "c", "'x'", "'y'"],
    "condition": ["a < b", "NOT b >= 1.0", "d >= '2024-02-01'", "TRUE"],
}
# Where engines differ from each other, and the export has to spell our meaning out.
OURS = {
    "number": [
        "n / 2",
        "(<number>) % 7",
        "ROUND(<number>, 1)",
        "FLOOR(<number>)",
        "SIGN(<number>)",
        "EXP(- a) / (1 + EXP(b / 9))",
        "POWER(a, b / 9)",
        "LEAST(n, 3, <number>)",
    ],
    "category": ["NULLIF(c, 'X')"],
    "condition": ["f", "f = FALSE", "c = ' X'"],
}


def random_text(rng, grammar, type, depth):
    text = rng.choice(grammar[type] if depth else LEAVES[type])
    for hole in ("number", "category", "condition"):
        parts = text.split(f"<{hole}>")
        text = parts[0] + "".join(
            random_text(rng, grammar, hole, rng.randrange(depth)) + part for part in parts[1:]
        )
    return text


def compare(engine, grammar, categories, write, count):
    rng = random.Random(14)
    choices = [NUMBERS, NUMBERS, [None, 0, 7, -3], categories, [None, "2024-01-31", "2024-02-01"]]
    rows = [[*map(rng.choice, choices), rng.choice([None, "Yes", "0", "maybe"])] for _ in range(40)]
    types = [Double, Double, Integer, Text, Text, Text]
    table = Table("t", MetaData(), Column("id", Integer), *map(Column, KNOWN, types))
    with engine.begin() as connection:
        table.create(connection)
        connection.execute(table.insert().values([(place, *row) for place, row in enumerate(rows)]))
        for type in rng.choices(["number", "category", "condition"], [3, 1, 4], k=count):
            text = random_text(rng, grammar, type, 4)
            want = "condition" if type == "condition" else "value"
            expression = parse(text, KNOWN, want=want, allow_unknown=False)
            evaluate = evaluator(expression, {name: place for place, name in enumerate(KNOWN)})
            theirs = connection.exec_driver_sql(f"SELECT {write(expression)} FROM t ORDER BY id").scalars()
            assert list(map(evaluate, rows)) == [
                pytest.approx(one) if isinstance(one, float) else one for one in theirs
            ], text
    engine.dispose()


def test_the_evaluator_agrees_with_sqlite_on_the_text_as_typed():
    compare(create_engine("sqlite://"), SHARED, [None, "x", "y", "it's"], lambda each: each.text, 600)


def test_the_export_agrees_with_the_evaluator(database_url):
    engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    grammar = {type: SHARED[type] + OURS[type] for type in SHARED}
    compare(engine, grammar, [None, "X", "x", "y", "It's"], lambda each: to_sql(each, "t.{}".format), 300)
