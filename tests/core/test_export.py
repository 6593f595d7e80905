import json
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from app.core import id3, scorecard
from app.core.decision.policy import PointsScale, Policy
from app.core.export import EXPORTERS, ExportContext
from app.core.export.pmml import NUMBER, TEXT, Pmml
from app.core.export.sql import quoted
from app.core.export.xml import tag
from app.core.expressions import evaluator
from app.core.expressions.sql import literals
from app.core.scorecard import Scorecard
from app.core.scorecard.bands import Band, Characteristic
from app.errors import InvalidError
from app.expressions import parse
from tests.core import test_expressions_against_sql as grammars
from tests.core.learners import rows_of
from tests.core.tree_samples import NAMES, awkward, fit, read_sample, risk, sample_of, strangers
from tests.data import public_file

AUTO = {"min_leaf": 2, "max_leaves": 100, "shrinkage": 30, "guide_trees": 0}
CREDIT = ExportContext(NAMES)
AWKWARD_TEXT = ['R&D "west" <2y\\', "it's", "=1+1", "Évry", "a  b", "'); --", "36", "x\ny", "100%", ":name"]

# In a process of its own, so that Java ends with it.
PMML_ENGINE = """
import json, sys
from pypmml import Model
for line in sys.stdin:
    pmml, applicants = json.loads(line)
    answers = Model.fromString(pmml).predict(json.dumps(applicants))
    print(json.dumps(json.loads(answers)), flush=True)
"""


def export(model, format, context):
    return EXPORTERS["scorecard" if isinstance(model, Scorecard) else "id3"][format](model, context)


def as_table(model, rows):
    """The rows by column name, and whether each column is of numbers."""
    if isinstance(model, Scorecard):
        numeric = {each.name: each.is_number for each in model.characteristics}
    else:
        numeric = dict(zip(model.signature.features, model.signature.numeric, strict=True))
    return numeric, [dict(zip(numeric, row, strict=True)) for row in rows]


def select(sql, numeric, applicants, database=None):
    """From a table of the applicants, in SQLite unless a connection to Postgres is given."""
    columns = [f"{quoted(name)} {'DOUBLE PRECISION' if numeric[name] else 'TEXT'}" for name in numeric]
    values = ", ".join(
        f"({at}, "
        + ", ".join("NULL" if row[name] is None else literals([row[name]]) for name in numeric)
        + ")"
        for at, row in enumerate(applicants)
    )
    with closing(sqlite3.connect(":memory:")) as in_memory:
        run = (database or in_memory).execute
        run("DROP TABLE IF EXISTS applicants")
        run(f"CREATE TABLE applicants (place INTEGER, {', '.join(columns)})")
        run(f"INSERT INTO applicants VALUES {values}")
        return run(f"SELECT {sql} FROM applicants ORDER BY place").fetchall()


@pytest.fixture(scope="module")
def pypmml():
    pytest.importorskip("pypmml")
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    command = [sys.executable, "-c", PMML_ENGINE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def predict(pmml, applicants):
            print(json.dumps([pmml, applicants]), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield predict


@pytest.fixture(scope="module")
def postgres_connection(postgres):
    with psycopg.connect(postgres.new_database(), autocommit=True) as connection:
        yield connection


@pytest.fixture(params=["sqlite", "postgres", "pmml"])
def engine(request):
    """Gives each applicant's results from a model's export: the score, or the probabilities."""

    def run(model, context, numeric, applicants):
        if request.param != "pmml":
            database = request.getfixturevalue("postgres_connection") if request.param == "postgres" else None
            return select(export(model, "sql", context), numeric, applicants, database)
        fields = ["score"] if context.output == "score" else ["probability_bad"]
        if context.classes != NAMES:
            fields = [f"probability({name})" for name in context.classes]
        answers = request.getfixturevalue("pypmml")(export(model, "pmml", context), applicants)
        return [[answer[field] for field in fields] for answer in answers]

    return run


@pytest.fixture
def check(engine):
    """Asserts that an engine, sent the table `sent`, gives the model's own probabilities for `rows`."""

    def same(model, rows, names=NAMES, sent=None, derived=None):
        ours = [share for row in rows for share in model.estimate(row).probabilities[names == NAMES :]]
        answers = engine(model, ExportContext(names, derived or {}), *(sent or as_table(model, rows)))
        tolerance = 1e-8 if isinstance(model, Scorecard) else 1e-12
        assert [float(share) for answer in answers for share in answer] == pytest.approx(ours, abs=tolerance)

    return same


@pytest.mark.parametrize(("preset", "params"), [("textbook", {}), ("auto", AUTO)])
@pytest.mark.parametrize(
    ("file", "target", "bad"), [("hmeq.csv", "BAD", "1"), ("german_credit.csv", "class", "bad")]
)
def test_real_loans_get_the_same_probabilities(check, file, target, bad, preset, params):
    sample, _ = read_sample(public_file(file), target, bad)
    check(fit(sample, preset, **params), rows_of(sample)[::10] + strangers(sample))


@pytest.mark.parametrize(
    ("preset", "params"), [("textbook", {}), ("textbook", {"group_categories": True}), ("auto", AUTO)]
)
def test_blanks_special_codes_and_rare_or_new_categories_do_too(check, preset, params):
    sample = awkward(3)
    check(fit(sample, preset, **params), rows_of(sample) + strangers(sample, 1000))


@pytest.mark.parametrize("name", ["select", 'a "b" <c> & d\'', "outcome", "Married?", "a`b\n--"])
def test_awkward_names_stay_text(check, name):
    sample = sample_of(range(len(AWKWARD_TEXT)), **{name: AWKWARD_TEXT})
    check(fit(sample), [*rows_of(sample), (None,), ("new",)], AWKWARD_TEXT)


def test_case_and_outer_spaces_do_not_make_another_category(check):
    model = fit(sample_of("BBBBG", home=["Rent", "Évry", "36", None, "own"]))
    meant = {
        "  rENT ": "Rent",
        "OWN": "own",
        "ÉVRY": "Évry",
        "évry": "Évry",
        "36.0": "36",
        "": None,
        "  ": None,
    }
    check(model, [(value,) for value in meant.values()], sent=as_table(model, zip(meant)))


def test_a_threshold_keeps_its_last_digit(check):
    sample = sample_of("GB", rate=[0.3, 0.30000000000000004])
    check(fit(sample), rows_of(sample))


def test_a_single_leaf_is_exported(check):
    check(fit(sample_of("GGB", home=["own"] * 3)), [("own",)])


def test_sql_holds_a_tree_deeper_than_an_engine_can_nest():
    sample = sample_of("GB" * 550, n=range(1100))
    model = fit(sample)
    assert select(export(model, "sql", CREDIT), *as_table(model, rows_of(sample))) == [(0,), (1,)] * 550


def test_text_that_xml_cannot_hold_is_refused():
    with pytest.raises(InvalidError, match="control character"):
        export(fit(sample_of("GB", home=["own", "re\x01nt"])), "pmml", CREDIT)


def flag_card(features, points):
    bands = [
        Band("range", points, 1, 1, up_to=0.0),
        Band("range", -points, 1, 1, above=0.0),
        Band("blank", 0, 0, 0),
    ]
    return Scorecard({}, 500, [Characteristic(f"f{at}", bands) for at in range(features)])


class TestScorecard:
    def test_every_kind_of_value_gets_the_same_probability(self, check):
        sample = awkward(3)
        check(fit(sample, "auto", scorecard), rows_of(sample) + strangers(sample))

    @pytest.mark.parametrize("name", ["points", "score", 'a "b" <c> & d\''])
    def test_awkward_names_stay_text(self, engine, name):
        sample = sample_of("GB" * 100, **{name: AWKWARD_TEXT * 20})
        model, rows = fit(sample, "auto", scorecard), [*rows_of(sample)[:10], (None,), ("new",)]
        answers = engine(model, CREDIT, *as_table(model, rows))
        assert [answer[0] for answer in answers] == pytest.approx([risk(model, *row) for row in rows])

    @pytest.mark.parametrize("scale", [PointsScale(), PointsScale(600, 50, 50), PointsScale(-20, 3, 7.5)])
    def test_the_score_is_the_service_s_on_any_scale(self, engine, scale):
        sample = awkward(3)
        extremes = [(0.0, 0.0), (1.0, 1.0), (0.0, 1.0)]
        for model, rows in [
            (fit(sample, "auto", scorecard), strangers(sample)),
            (flag_card(2, 300), extremes),
        ]:
            answers = engine(model, ExportContext(NAMES, scale=scale, output="score"), *as_table(model, rows))
            scores = [Policy(0, 1, points=scale).score(risk(model, *row)) for row in rows]
            assert [answer[0] for answer in answers] == scores

    def test_one_without_points_is_exported(self, check):
        check(flag_card(1, 0), [(1.0,)])

    def test_sql_holds_more_features_than_sqlite_can_nest(self):
        model, row = flag_card(1200, 1), [0.0] * 610 + [1.0] * 590
        assert select(
            export(model, "sql", ExportContext(NAMES, output="score")), *as_table(model, [row])
        ) == [(520,)]

    def test_pmml_gives_the_same_reasons(self, pypmml):
        sample = awkward(3)
        model, rows = fit(sample, "auto", scorecard), strangers(sample)
        answers = pypmml(export(model, "pmml", CREDIT), as_table(model, rows)[1])
        for row, answer in zip(rows, answers, strict=True):
            ours = {sample.features[at].name: impact for at, impact in model.estimate(row, 0).impacts}
            theirs = [answer[f"reason_{rank + 1}"] for rank in range(len(ours))]
            assert [ours[name] for name in theirs] == list(ours.values())


@pytest.mark.parametrize("algorithm", [id3, scorecard])
class TestWrongTables:
    @pytest.fixture
    def model(self, algorithm):
        outcomes = "BBBG" * 50
        return fit(
            sample_of(outcomes, income=[1, 1, 2, 2] * 50, home=["rent", "own"] * 100), algorithm=algorithm
        )

    @pytest.mark.parametrize("lost", ["income", "home"])
    def test_a_misnamed_column_fails(self, model, lost):
        row = {"income": 1.0, "home": "own"}
        row["misnamed"] = row.pop(lost)
        numeric = {name: isinstance(value, float) for name, value in row.items()}
        with pytest.raises(sqlite3.OperationalError, match=f"no such column: {lost}"):
            select(export(model, "sql", CREDIT), numeric, [row])

    def test_numbers_held_as_text_fail(self, model):
        with pytest.raises(sqlite3.OperationalError, match="holds text"):
            select(
                export(model, "sql", CREDIT),
                {"income": False, "home": False},
                [{"income": "10", "home": "own"}],
            )


def test_a_name_that_would_end_a_sql_comment_is_refused():
    with pytest.raises(InvalidError, match="rename"):
        export(fit(sample_of("GB", **{"a*/b": [1, 2]})), "sql", CREDIT)


class TestDerivedFields:
    @pytest.mark.parametrize("algorithm", [id3, scorecard])
    def test_an_export_runs_on_the_raw_columns(self, check, algorithm):
        known = {"amount": "number", "net income": "number", "home": "category", "ratio": "number"}
        texts = {"ratio": 'amount / "net income"', "stretched": "ratio > 2 AND home = 'Rent'"}
        derived = {
            name: parse(text, known, want="value", allow_unknown=False) for name, text in texts.items()
        }
        rng = random.Random(0)
        choices = [[None, 1.0, 5.0, 9.0], [None, 0.0, 2.0, 3.0], [None, "rent", "own"]]
        rows = [list(map(rng.choice, choices)) for _ in range(400)]
        raw = [dict(zip(known, row, strict=False)) for row in rows]
        for expression in derived.values():
            compute = evaluator(expression, {name: at for at, name in enumerate(known)})
            rows = [[*row, compute(row)] for row in rows]
        outcomes = [NAMES[rng.random() < (row[3] or 0) / 9 + 0.4 * (row[4] == "true")] for row in rows]
        sample = sample_of(outcomes, ratio=[row[3] for row in rows], stretched=[row[4] for row in rows])
        model = fit(sample, algorithm=algorithm)
        assert all(model.importances())
        table = {"amount": True, "net income": True, "home": False}, raw
        check(model, rows_of(sample), sent=table, derived=derived)

    def test_pmml_agrees_with_the_evaluator_on_random_expressions(self, pypmml):
        rng, known = random.Random(14), grammars.KNOWN
        grammar = {type: grammars.SHARED[type] + grammars.OURS[type] for type in grammars.SHARED}
        texts = [grammars.random_text(rng, grammar, type, 4) for type in [*grammar] * 60]
        derived = {
            f"x{at}": parse(text, known, want="value", allow_unknown=False) for at, text in enumerate(texts)
        }
        numeric = [each.type == "number" for each in derived.values()]
        dialect = Pmml(list(derived), numeric, derived)
        leaves = [tag("Node", dialect.blank(at), score=0) for at in range(len(derived))]
        outputs = [
            tag(
                "OutputField",
                tag("FieldRef", field=name),
                name=f"{name}!",
                feature="transformedValue",
                **kind,
            )
            for name, kind in zip(derived, (NUMBER if each else TEXT for each in numeric), strict=True)
        ]
        root = tag("Node", tag("True"), *leaves, tag("Node", tag("True"), score=0))
        pmml = dialect.document("TreeModel", (), outputs, [root], functionName="regression")
        choices = [grammars.NUMBERS, grammars.NUMBERS, [None, 0.0, 7.0, -3.0], [None, "X", "x", "y", "It's"]]
        choices += [[None, "2024-01-31", "2024-02-01"], [None, "Yes", "0", "maybe"]]
        rows = [list(map(rng.choice, choices)) for _ in range(40)]
        answers = pypmml(pmml, [dict(zip(known, row, strict=True)) for row in rows])
        for name, expression in derived.items():
            ours = map(evaluator(expression, {field: at for at, field in enumerate(known)}), rows)
            expected = [pytest.approx(one) if isinstance(one, float) else one for one in ours]
            assert [answer[f"{name}!"] for answer in answers] == expected, expression.text
