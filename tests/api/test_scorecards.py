import sqlite3
from contextlib import closing

import pytest

from app.demo import loan_book
from tests.harness.client import refusal

SCALE = {"base_score": 700, "base_odds": 50, "points_to_double": 40}
APPLICANTS = [{name: loan[name] for name in loan_book.FEATURES} for loan in loan_book.loans(10, 5)]


@pytest.fixture(scope="module")
def model(api):
    name = api.train_on_loans(algorithm="scorecard", derived={"share": "amount / income"})["model"]
    api.promote(name, 1, "wide", policy={"points": SCALE})
    return name


@pytest.mark.parametrize("alias", ["champion", "wide"])
def test_the_table_the_explanation_and_the_export_all_give_the_score(api, model, alias):
    version = f"/v1/models/{model}/versions/1"
    table = api.read(f"{version}/points", alias=alias)
    points = {
        (each["feature"], band["band"]): band["points"]
        for each in table["features"]
        for band in each["bands"]
    }
    sql = api.get(f"{version}/export", params={"format": "sql", "output": "score", "alias": alias}).text
    for applicant in APPLICANTS:
        answer = api.score(model, applicant, alias=alias, explain=True, dry_run=True)
        base, *lines = answer["points"]
        assert base["points"] == table["base_points"]
        assert [line["points"] for line in lines] == [points[line["feature"], line["band"]] for line in lines]
        assert sum(line["points"] for line in answer["points"]) == answer["score"]
        columns = ", ".join(f":{name} AS {name}" for name in applicant)
        with closing(sqlite3.connect(":memory:")) as database:
            (exported,) = database.execute(f"SELECT {sql} FROM (SELECT {columns})", applicant).fetchone()
        assert exported == answer["score"]


def test_the_champion_s_table_is_on_the_champion_s_scale(api):
    name = api.train_on_loans(algorithm="scorecard")["model"]
    api.promote(name, 1, policy={"points": SCALE})
    assert api.read(f"/v1/models/{name}/versions/1/points")["scale"] == SCALE


def test_an_unknown_alias_is_refused(api, model):
    refusal(api.get(f"/v1/models/{model}/versions/1/points?alias=other"), 404, "alias_not_found")


@pytest.mark.parametrize("path", ["points", "export?format=sql&output=score"])
def test_a_tree_has_no_points(api, path):
    name = api.train_on_loans(200, preset="textbook")["model"]
    refusal(api.get(f"/v1/models/{name}/versions/1/{path}"), 409, "wrong_algorithm")
