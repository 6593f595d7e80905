"""Which records and columns a model learns from."""

import math
import random
from dataclasses import replace

import pytest

from tests.core.training_runs import left_out, refusal, trained, warned
from tests.core.training_tables import column, loans, table, textbook, values, with_columns

BOOK = loans(120)
RNG = random.Random(0)
AGES = [RNG.randrange(19, 80) for _ in range(120)]
DAYS = column("opened", [f"2020-{1 + row % 12:02}-{1 + row % 28:02}" for row in range(120)], "date")
NOTES = column("notes", [f"asked for a loan on visit {row}" for row in range(120)], "text")


def fate(name, cells, kind=None, **settings):
    return left_out(trained(with_columns(BOOK, added=column(name, cells, kind)), **settings)).get(name)


def with_statuses(*statuses):
    return table(debt=values(BOOK, "debt"), status=list(statuses) * (120 // len(statuses)))


def test_the_textbook_tables_lose_only_their_identifiers():
    five = trained(textbook("five_applicants"), target="Risk", bad_labels=["Poor"])
    assert (left_out(five), five.features) == ({"Name": "identifier"}, ["Debt", "Income", "Married?"])
    assert left_out(trained(textbook("play_tennis"), target="Play", bad_labels=[])) == {"Day": "identifier"}


def test_auto_on_a_small_table_is_the_textbook_and_says_so():
    model = trained(loans(49))
    assert (model.preset, model.validation) == ("textbook", None)
    assert "illustration" in warned(model)
    assert trained(loans(50)).preset == "auto"


@pytest.mark.parametrize("preset", ["auto", "textbook"])
@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", [f"L{row}" for row in range(120)], "category"),
        ("x", [f"L{row}" for row in range(120)], "text"),
        ("x", range(1, 121), "number"),
        ("x", RNG.sample(range(10**9, 10**10), 120), "number"),
        ("LoanNumber", RNG.sample(range(10**5), 120), "number"),
        ("customer_id", [7 * (row // 2) for row in range(120)], "number"),
    ],
)
def test_identifiers_are_left_out(preset, name, cells, kind):
    assert fate(name, cells, kind, preset=preset) == "identifier"


@pytest.mark.parametrize("refs", [range(1, 41), [f"L{row}" for row in range(1, 41)]])
def test_a_row_number_does_not_win_in_a_file_sorted_by_outcome(refs):
    records = table(ref=refs, income=RNG.sample(range(20_000, 90_000), 40), status=["G"] * 20 + ["B"] * 20)
    assert trained(records).features == ["income"]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", RNG.sample(range(20_000, 90_000), 120)),
        ("x", range(20_000, 140_000, 1000)),
        ("salary", range(1, 121)),
        ("product_id", [1, 2, 3] * 40),
        ("number_of_accounts", AGES),
    ],
)
def test_quantities_and_small_sets_of_codes_are_no_identifiers(name, cells):
    assert fate(name, cells) is None


@pytest.mark.parametrize(
    "name",
    [
        "SEX",
        "Gender",
        "MARRIAGE",
        "Married?",
        "marital_status",
        "AGE",
        "customerAge",
        "age_at_application",
        "person_age",
        "guarantor_age",
        "age_at_loan_start",
        "account_holder_age",
        "main_age",
        "DOB",
        "date_of_birth",
        "DAYS_BIRTH",
        "foreign_worker",
        "Nationality",
        "race",
        "ethnicity",
        "religion",
    ],
)
def test_a_protected_name_is_left_out(name):
    assert fate(name, AGES) == "protected"


@pytest.mark.parametrize(
    "name",
    [
        "CLAGE",
        "account_age",
        "age_of_oldest_trade",
        "vehicleAge",
        "mortgage",
        "average_wage",
        "Essex",
        "trace",
    ],
)
def test_other_ages_and_chance_likenesses_are_kept(name):
    assert fate(name, AGES) is None


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["male single", "female div/dep/mar", "male mar/wid"], "protected"),
        (["M", "F"], "protected"),
        (["Mr", "Mrs", "Dr"], "protected"),
        (["single", "married", "other"], "protected"),
        (["White", "Black", "Asian"], "protected"),
        (["Muslim", "Christian", "none"], "protected"),
        (["single", "joint"], None),
        (["black", "white", "gold"], None),
        (["t", "f"], None),
        (list("ABCDEFGHJKLM"), None),
    ],
)
def test_values_can_show_a_protected_characteristic(cells, reason):
    assert fate("x", cells * (120 // len(cells))) == reason


@pytest.mark.parametrize("settings", [{"preset": "textbook"}, {"features": ["AGE", "debt"]}])
def test_a_protected_column_that_is_used_is_recorded(settings):
    model = trained(with_columns(BOOK, age=AGES), **settings)
    assert model.protected_used == ["age"]
    assert "'age'" in warned(model)["protected_used"]


@pytest.mark.parametrize("preset", ["auto", "textbook"])
def test_a_column_declared_protected_serves_only_the_fairness_report(preset):
    model = trained(BOOK, preset=preset, protected=["Home"])
    assert left_out(model) == {"home": "protected"}
    assert [entry.column for entry in model.report.fairness] == ["home"]


def test_each_column_left_out_has_its_reason():
    records = with_columns(BOOK, opened=DAYS, notes=NOTES, same=["x"] * 120, a_1=AGES, a_2=AGES)
    expected = {"opened": "date", "notes": "text", "a_1": "ignored", "a_2": "ignored", "home": "ignored"}
    ignore = ["A_*", " HOME ", "nothing*"]
    assert left_out(trained(records, ignore=ignore)) == expected | {"same": "constant"}
    assert left_out(trained(records, ignore=ignore, preset="textbook")) == expected


def test_features_names_exactly_the_columns_to_use():
    model = trained(with_columns(BOOK, notes=NOTES), features=["notes", "DEBT"])
    assert model.features == ["debt", "notes"]
    assert left_out(model) == dict.fromkeys(["income", "home", "savings"], "ignored")


def test_unfinished_loans_are_left_out_and_counted():
    records = with_statuses("Paid", "Paid", "Current", "Default", "Charged Off", None)
    model = trained(records, bad_labels=["default", "charged off"], good_labels=["PAID"])
    assert (model.rows, model.rows_left_out) == (80, {"Current": 20, "(blank)": 20})
    assert (model.classes, model.bad_labels) == (("Paid", "bad"), ["Charged Off", "Default"])


@pytest.mark.parametrize("label", ["1", "1.0"])
def test_a_label_matches_a_number_column(label):
    assert trained(with_statuses(0, 0, 1), bad_labels=[label]).classes == ("0", "1")


@pytest.mark.parametrize(
    ("settings", "code", "hint"),
    [
        ({"target": "staus"}, "unknown_column", "'status'"),
        ({"ignore": ["incom"]}, "unknown_column", "'income'"),
        ({"features": ["dept"]}, "unknown_column", "'debt'"),
        ({"allow_leaks": ["zzz"]}, "unknown_column", "allow_leaks"),
        ({"bad_labels": ["Poor"]}, "unknown_label", "'B'"),
        ({"bad_labels": ["B", "G"]}, "one_class", "good loans"),
        ({"good_labels": ["b"]}, "conflicting_labels", "'B'"),
        ({"target": "home", "bad_labels": ["rent"]}, "good_labels_needed", "'own'"),
        ({"target": "income", "bad_labels": []}, "target_not_a_class", "amount"),
        ({"target": "notes", "bad_labels": []}, "target_not_a_class", "id"),
        ({"ignore": ["*"]}, "no_features", "ignored"),
        ({"features": ["status"]}, "unusable_feature", "target"),
        ({"features": ["opened"]}, "unusable_feature", "date"),
        ({"date_column": "debt"}, "not_a_date_column", "number"),
        ({"monotone": {"home": "increasing"}}, "not_a_number_feature", "'home'"),
        ({"monotone": {"debt": "up"}}, "invalid_setting", "increasing"),
        ({"special_codes": {"debt": [math.inf]}}, "invalid_setting", "finite"),
        ({"loss_ratio": 0}, "invalid_setting", "loss_ratio"),
        ({"target_approval_rate": 70}, "invalid_setting", "0.7"),
        ({"bad_labels": [], "loss_ratio": 3}, "bad_labels_needed", "loss_ratio"),
        ({"algorithm": "svm"}, "invalid_setting", "forest"),
    ],
)
def test_a_refusal_names_the_cause_and_the_way_out(settings, code, hint):
    error = refusal(with_columns(BOOK, opened=DAYS, notes=NOTES), **settings)
    assert error.code == code
    assert hint in error.detail


def test_the_id_column_is_never_a_feature():
    records = replace(with_columns(BOOK, x=AGES), id_column="x")
    assert left_out(trained(records)) == {"x": "identifier"}
    assert refusal(records, features=["x"]).code == "unusable_feature"


def test_an_empty_table_is_refused():
    assert refusal(table(debt=[], status=[])).code == "one_class"
