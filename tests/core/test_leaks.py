import random
from dataclasses import replace

import pytest

from benchmarks import accuracy
from tests.core.training_runs import QUICK, refusal, trained, warned
from tests.core.training_tables import loans, rows_of, table, values, with_columns
from tests.data import public_file

BOOK = loans(1000)
IS_BAD = [status == "B" for status in values(BOOK, "status")]
EXPORT_SPEC = replace(accuracy.LEAKY_SPEC, algorithm="knn", params=QUICK["knn"])
FILLED_IN_LATER = (
    *("out_prncp", "total_pymnt", "total_rec_", "recoveries", "collection_recovery", "last_"),
    *("next_pymnt", "hardship_", "debt_settlement", "settlement_"),
)


def made(rule, seed=0):
    rng = random.Random(seed)
    return [rule(bad, rng) for bad in IS_BAD]


def suspects(records, **settings):
    error = refusal(records, **settings)
    assert error.code == "outcome_leak"
    assert all(repr(name) in error.detail for name in error.extra["suspects"])
    return error.extra["suspects"]


RECOVERED = made(lambda bad, rng: rng.uniform(1, 900) if bad and rng.random() < 0.7 else 0)
HONEST_FLAG = made(lambda bad, rng: "yes" if rng.random() < (0.8 if bad else 0.08) else "no", seed=1)
LENT = made(lambda bad, rng: rng.randrange(10, 400) * 100, seed=2)

LEAKS = {
    "zero for every good loan": RECOVERED,
    "the outcome in other words": made(lambda bad, rng: rng.choice("abc" if bad else "xyz")),
    "a later score": made(lambda bad, rng: rng.gauss(560 if bad else 700, 55)),
    "filled in for some bad loans": made(lambda bad, rng: "agency" if bad and rng.random() < 0.2 else None),
    "filled in for most good loans": made(
        lambda bad, rng: None if bad or rng.random() < 0.4 else rng.random()
    ),
    "a few slips": made(lambda bad, rng: int(bad != (rng.random() < 0.03))),
    "a far tail": made(lambda bad, rng: rng.randrange(30) + 90 * (bad and rng.random() < 0.65)),
}
HONEST = {
    "a past default": lambda bad, rng: "yes" if rng.random() < (0.8 if bad else 0.08) else "no",
    "a strong score": lambda bad, rng: rng.gauss(620 if bad else 700, 53),
    "a rare bankruptcy": lambda bad, rng: int(rng.random() < (0.12 if bad else 0.015)),
    "a telling blank": lambda bad, rng: None if rng.random() < (0.65 if bad else 0.1) else rng.random(),
    "many small categories": lambda bad, rng: f"c{rng.randrange(400)}",
}


@pytest.mark.parametrize("kind", LEAKS)
def test_a_leak_is_found_whatever_its_name_and_an_honest_strong_column_is_not_blamed(kind):
    assert suspects(with_columns(BOOK, x=LEAKS[kind], y=HONEST_FLAG)) == ["x"]


@pytest.mark.parametrize("kind", HONEST)
@pytest.mark.parametrize("rows", [80, 1000])
def test_an_honestly_strong_column_trains(kind, rows):
    for seed in range(3):
        records = rows_of(with_columns(BOOK, x=made(HONEST[kind], seed)), range(rows))
        assert "x" in trained(records, features=["x", "debt"]).features


def test_a_leak_is_found_in_a_small_file():
    records = table(debt=values(BOOK, "debt")[:50], x=[0] * 43 + LENT[:7], status=["G"] * 40 + ["B"] * 10)
    assert suspects(records) == ["x"]


def test_chance_among_many_columns_is_no_leak():
    rng = random.Random(0)
    noise = {f"x{number}": [rng.random() for _ in range(50)] for number in range(150)}
    assert len(trained(table(**noise, status=["B"] * 3 + ["G"] * 47)).features) == 150


@pytest.mark.parametrize(
    "partner",
    [
        lambda lent, bad: lent * (0.9 if bad else 1),
        lambda lent, bad: lent - 150 * bad,
        lambda lent, bad: 50_000 - lent + 150 * bad,
    ],
)
def test_columns_that_only_leak_together_are_both_listed(partner):
    assert suspects(with_columns(BOOK, x=LENT, y=list(map(partner, LENT, IS_BAD)))) == ["x", "y"]


def test_the_amount_lent_is_not_blamed_for_what_was_repaid():
    shares = made(lambda bad, rng: rng.uniform(0.2, 0.9) if bad else 1)
    repaid = [lent * share for lent, share in zip(LENT, shares, strict=True)]
    assert suspects(with_columns(BOOK, x=LENT, y=repaid)) == ["y"]


def test_a_model_that_knows_the_outcome_is_stopped_and_its_columns_listed():
    coin = made(lambda bad, rng: rng.random() < 0.3)
    other = [str(flip != bad) for flip, bad in zip(coin, IS_BAD, strict=True)]
    assert suspects(with_columns(BOOK, x=list(map(str, coin)), y=other)) == ["x", "y"]


def test_a_column_named_like_a_leak_is_listed_with_it_only_on_some_evidence():
    slight = made(lambda bad, rng: rng.gauss(0.5 * bad, 1), seed=3)
    records = with_columns(
        BOOK,
        inkasso_amount=RECOVERED,
        **dict.fromkeys(["days_in_inkasso", "settlement_plan", "prior_settlements", "enquiries"], slight),
        **dict.fromkeys(["inkasso_fee", "hardship_score"], LENT),
    )
    assert suspects(records) == ["inkasso_amount", "days_in_inkasso", "settlement_plan"]


def repaid_so_far(name):
    """Young loans, on which those who will default have fallen a little behind."""
    shares = made(lambda bad, rng: rng.uniform(0.02, 0.14) if bad else rng.uniform(0.06, 0.16), seed=4)
    return with_columns(BOOK, lent=LENT, **{name: [a * b for a, b in zip(LENT, shares, strict=True)]})


@pytest.mark.parametrize("name", ["principal_paid", "AmountRepaid", "capital_pagado", "getilgt", "已还本金"])
def test_repayments_so_far_stop_training_although_they_are_weak(name):
    error = refusal(repaid_so_far(name))
    assert error.extra["suspects"] == [name]
    assert "set against 'lent'" in error.extra["evidence"][name]


@pytest.mark.parametrize("name", ["deposit_paid", "paid_on_previous_loans", "instalment"])
def test_an_honest_share_of_the_amount_that_is_as_strong_trains(name):
    assert name in trained(repaid_so_far(name)).features


def test_a_prefix_that_all_columns_have_makes_none_a_suspect():
    records = with_columns(BOOK, x=RECOVERED)
    columns = [c if c.name == "status" else replace(c, name=f"app_{c.name}") for c in records.columns]
    assert suspects(replace(records, columns=columns)) == ["app_x"]


@pytest.mark.parametrize("name", ["recoveries", "paid_principal"])
def test_a_name_alone_stops_nothing(name):
    assert name in trained(with_columns(BOOK, **{name: LENT})).features


def test_only_allow_leaks_keeps_a_leak_in():
    records = with_columns(BOOK, x=LEAKS["the outcome in other words"])
    assert suspects(records, features=["x", "debt"]) == ["x"]
    model = trained(records, allow_leaks=["X"])
    assert model.validation.auc > 0.99
    assert "'x'" in warned(model)["leaks_allowed"]


def test_allowing_one_leak_does_not_allow_another():
    assert suspects(with_columns(BOOK, x=RECOVERED, y=LEAKS["a later score"]), allow_leaks=["x"]) == ["y"]


@pytest.mark.parametrize("settings", [{"preset": "textbook"}, {"bad_labels": []}])
def test_only_credit_models_under_auto_are_checked(settings):
    assert "x" in trained(with_columns(BOOK, x=RECOVERED), **settings).features


def public_table(name):
    return accuracy.load(public_file(f"{name}.csv").parent, name)


def test_a_lenders_export_stops_on_its_leaks_and_then_gives_an_honest_model():
    rounds, model = accuracy.leak_rounds(public_table(accuracy.LEAKY_SET), EXPORT_SPEC)
    assert 1 <= len(rounds) <= 2
    assert all(name.startswith(FILLED_IN_LATER) for names in rounds for name in names)
    # A handful of loans had a hardship plan: too few to be evidence, or to matter.
    kept = [each for each in model.report.importance if each.feature.startswith(FILLED_IN_LATER)]
    assert all(each.feature.startswith("hardship_") and each.importance < 0.01 for each in kept)
    assert 0.62 <= model.validation.auc <= 0.75


def test_the_same_export_is_cleaned_without_help_from_its_names():
    export = public_table(accuracy.LEAKY_SET)
    columns = [
        c if c.name == "loan_status" else replace(c, name=f"c{at}") for at, c in enumerate(export.columns)
    ]
    rounds, model = accuracy.leak_rounds(replace(export, columns=columns), EXPORT_SPEC)
    assert 1 <= len(rounds) <= 2
    assert 0.62 <= model.validation.auc <= 0.75


@pytest.mark.parametrize("name", accuracy.DATA_SETS)
def test_no_honest_public_set_stops(name):
    target, bad_label = accuracy.DATA_SETS[name]
    assert trained(public_table(name), target=target, bad_labels=[bad_label]).validation.auc > 0.65
