"""The published results, through HTTP."""

import csv

import pytest

from tests.data import TEXTBOOK, public_file


def leaves(node):
    return [leaf for branch in node["branches"] for leaf in leaves(branch["node"])] or [node]


def address(version):
    return f"/v1/models/{version['model']}/versions/{version['version']}"


@pytest.fixture(scope="module")
def five(api):
    dataset = api.upload(TEXTBOOK / "five_applicants.csv", id_column="Name")
    return api.train(dataset, target="Risk", bad_labels=["Poor"], algorithm="knn", preset="textbook")


@pytest.fixture(scope="module")
def tennis(api):
    return api.train(api.upload(TEXTBOOK / "play_tennis.csv"), target="Play", preset="textbook")


def test_the_five_applicants_version_describes_itself(five):
    expected = {
        "version": 1,
        "status": "ready",
        "progress": 1.0,
        "params": {"k": 3, "metric": "overlap"},
        "features": ["Debt", "Income", "Married?"],
        "excluded": [{"column": "Name", "reason": "identifier"}],
        "rows": 5,
        "validation": None,
        "suggested_policy": {"approve_below": 0.5, "decline_above": 0.5},
        "aliases": ["champion"],
    }
    assert {field: five[field] for field in expected} == expected


def test_the_five_applicants_have_the_published_distances(api, five):
    assert api.read(f"{address(five)}/distances") == {
        "ids": ["Peter", "Sue", "John", "Mary", "Fred"],
        "matrix": [[0, 1, 2, 1, 2], [1, 0, 1, 2, 1], [2, 1, 0, 3, 2], [1, 2, 3, 0, 1], [2, 1, 2, 1, 0]],
    }


def test_every_record_tied_at_the_third_distance_votes(api, five):
    answers = api.score_batch(five["model"], TEXTBOOK / "five_applicants.csv", explain=True)
    found = {
        each["application_id"]: (
            len(each["neighbours"]),
            each["probability_bad"],
            each["decision"],
            each["label"],
        )
        for each in answers
    }
    assert found == {
        "Peter": (3, 1 / 3, "approve", "Good"),
        "Sue": (4, 0.5, "refer", None),
        "John": (4, 0.5, "refer", None),
        "Mary": (3, 2 / 3, "decline", "Poor"),
        "Fred": (3, 2 / 3, "decline", "Poor"),
    }


def test_a_declined_applicant_gets_a_score_and_a_reason(api, five):
    answer = api.score(five["model"], {"Debt": "High", "Income": "Low", "Married?": "Yes"}, "A-1001")
    assert (answer["application_id"], answer["decision"], answer["score"]) == ("A-1001", "decline", 467)
    assert answer["probabilities"] == {"Good": 1 / 3, "Poor": 2 / 3}
    assert answer["policy"] == {"approve_below": 0.5, "decline_above": 0.5}
    assert (answer["reasons"][0]["feature"], answer["reasons"][0]["value"]) == ("Income", "Low")
    assert answer["warnings"] == []


def test_play_tennis_has_quinlans_gains(api, tennis):
    root = api.read(f"{address(tennis)}/tree")
    sunny = next(branch["node"] for branch in root["branches"] if branch["condition"]["value"] == "Sunny")
    assert tennis["excluded"] == [{"column": "Day", "reason": "identifier"}]
    assert root["entropy"] == pytest.approx(0.940286, abs=1e-6)
    gains = {"Outlook": 0.246750, "Humidity": 0.151836, "Wind": 0.048127, "Temperature": 0.029223}
    assert root["gains"] == pytest.approx(gains, abs=1e-6)
    gains = {"Humidity": 0.970951, "Wind": 0.019973, "Temperature": 0.570951}
    assert sunny["gains"] == pytest.approx(gains, abs=1e-6)


def test_play_tennis_has_three_rules_for_yes(api, tennis):
    rules = api.read(f"{address(tennis)}/rules", label="yes")["rules"]
    assert sorted(
        [(each["feature"], each["op"], each["value"]) for each in rule["conditions"]] for rule in rules
    ) == [
        [("Outlook", "=", "Overcast")],
        [("Outlook", "=", "Rain"), ("Wind", "=", "Weak")],
        [("Outlook", "=", "Sunny"), ("Humidity", "=", "Normal")],
    ]


def test_a_plain_classifier_has_no_credit_fields(api, tennis):
    day = {"Outlook": "Sunny", "Temperature": "Hot", "Humidity": "Normal", "Wind": "Weak"}
    answer = api.score(tennis["model"], day, explain=True)
    assert answer["label"] == "Yes"
    assert [answer[field] for field in ("decision", "probability_bad", "score", "policy")] == [None] * 4
    assert [step["condition"]["value"] for step in answer["path"]] == ["Sunny", "Normal"]


@pytest.mark.parametrize(
    ("file", "target", "feature", "gain", "leaf_count"),
    [
        ("contact_lenses.csv", "contact-lenses", "tear-prod-rate", 0.548795, 9),
        ("car.csv", "class", "safety", 0.262184, 296),
    ],
)
def test_trees_match_wekas(api, file, target, feature, gain, leaf_count):
    version = api.train(api.upload(public_file(file)), target=target, preset="textbook")
    root = api.read(f"{address(version)}/tree")
    assert (root["feature"], root["gains"][feature]) == (feature, pytest.approx(gain, abs=1e-6))
    assert sum(leaf["records"] > 0 for leaf in leaves(root)) == leaf_count
    with public_file(file).open() as rows:
        labels = [row[target] for row in csv.DictReader(rows)]
    assert [each["label"] for each in api.score_batch(version["model"], public_file(file))] == labels
