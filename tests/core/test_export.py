import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from app.core.export import to_pmml, to_sql
from app.errors import InvalidError
from tests.core.learners import rows_of
from tests.core.tree_samples import NAMES, awkward, fit, read_sample, sample_of, strangers
from tests.data import public_file

AUTO = {"min_leaf": 2, "max_leaves": 100, "shrinkage": 30, "guide_trees": 0}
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


def in_sqlite(model, names, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        columns = ['"' + name.replace('"', '""') + '"' for name in model.signature.features]
        database.execute(f"CREATE TABLE applicants ({', '.join(columns)})")
        database.executemany(f"INSERT INTO applicants VALUES ({', '.join('?' * len(columns))})", rows)
        return database.execute(f"SELECT {to_sql(model, names)} FROM applicants").fetchall()


@pytest.fixture(scope="module")
def in_pypmml():
    pytest.importorskip("pypmml")
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    command = [sys.executable, "-c", PMML_ENGINE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as engine:

        def score(model, names, rows):
            applicants = [dict(zip(model.signature.features, row, strict=True)) for row in rows]
            print(json.dumps([to_pmml(model, names), applicants]), file=engine.stdin, flush=True)
            fields = (
                ["probability_bad"] if model.signature.credit else [f"probability({name})" for name in names]
            )
            return [[answer[field] for field in fields] for answer in json.loads(engine.stdout.readline())]

        yield score


@pytest.fixture(params=["sql", "pmml"])
def check(request):
    """Asserts that an engine, sent `sent`, gives the model's own probabilities for `rows`."""
    engine = in_sqlite if request.param == "sql" else request.getfixturevalue("in_pypmml")

    def same(model, rows, names=NAMES, sent=None):
        ours = [
            share for row in rows for share in model.estimate(row).probabilities[model.signature.credit :]
        ]
        theirs = [share for answer in engine(model, names, sent or rows) for share in answer]
        assert theirs == pytest.approx(ours, abs=1e-12)

    return same


@pytest.mark.parametrize(("preset", "params"), [("textbook", {}), ("auto", AUTO)])
@pytest.mark.parametrize(
    ("file", "target", "bad"), [("hmeq.csv", "BAD", "1"), ("german_credit.csv", "class", "bad")]
)
def test_real_loans_get_the_same_probabilities(check, file, target, bad, preset, params):
    sample, _ = read_sample(public_file(file), target, bad)
    check(fit(sample, preset, **params), rows_of(sample) + strangers(sample))


@pytest.mark.parametrize(
    ("preset", "params"), [("textbook", {}), ("textbook", {"group_categories": True}), ("auto", AUTO)]
)
def test_blanks_special_codes_and_rare_or_new_categories_do_too(check, preset, params):
    sample = awkward(3)
    check(fit(sample, preset, **params), rows_of(sample) + strangers(sample, 1000))


@pytest.mark.parametrize("name", ["select", 'a "b" <c> & d\'', "outcome", "Married?"])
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
    check(model, [(value,) for value in meant.values()], sent=[(spelling,) for spelling in meant])


def test_a_threshold_keeps_its_last_digit(check):
    sample = sample_of("GB", rate=[0.3, 0.30000000000000004])
    check(fit(sample), rows_of(sample))


def test_a_single_leaf_is_exported(check):
    check(fit(sample_of("GGB", home=["own"] * 3)), [("own",)])


def test_sql_holds_a_tree_deeper_than_an_engine_can_nest():
    sample = sample_of("GB" * 550, n=range(1100))
    assert in_sqlite(fit(sample), NAMES, rows_of(sample)) == [(0,), (1,)] * 550


def test_text_that_xml_cannot_hold_is_refused():
    with pytest.raises(InvalidError, match="control character"):
        to_pmml(fit(sample_of("GB", home=["own", "re\x01nt"])), NAMES)
