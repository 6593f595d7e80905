"""Directions, special codes, customers, cut-offs and ranges, as training sets them by default."""

import random
from dataclasses import replace

import pytest

from app.core import directions
from app.core.evaluation import auc, totals
from app.core.serving.features import describe
from app.core.training import pipeline
from app.core.values import ColumnFormat
from tests.core.training_runs import risk, trained
from tests.core.training_tables import column, loans, rows_of, table, values

BOOK = loans(1200)
RNG = random.Random(0)


def test_directions_are_found_and_listed():
    assert trained(BOOK).directions == {"debt": "increasing", "income": "decreasing", "savings": "no_effect"}


def test_a_name_in_monotone_wins_over_a_glob_and_a_glob_over_the_data():
    model = trained(BOOK, monotone={"Savings": "decreasing", "*": "free", "d*": "increasing", "z*": "free"})
    assert model.directions == {"debt": "increasing", "income": "free", "savings": "decreasing"}


def test_the_textbook_and_a_plain_classifier_get_no_directions():
    assert set(trained(BOOK, preset="textbook").directions.values()) == {"free"}
    assert trained(BOOK, bad_labels=[]).sample.monotone == {}


def test_each_fold_finds_its_directions_without_the_loans_that_test_it(monkeypatch):
    sizes = []

    def watched(sample, names):
        sizes.append(len(sample.labels))
        return directions.find_directions(sample, names)

    monkeypatch.setattr(pipeline, "find_directions", watched)
    trained(BOOK)
    assert sizes == pytest.approx([960] * 5 + [1200], abs=2)


def test_a_code_is_found_and_scored_apart_unless_the_request_says_otherwise():
    months = [-9 if RNG.random() < 0.1 else RNG.randrange(1, 60) for _ in range(1500)]
    status = ["B" if RNG.random() < (0.6 if 0 < month < 15 else 0.08) else "G" for month in months]
    records = table(since_late=months, status=status)
    model = trained(records)
    assert (model.special_codes, model.directions) == ({"since_late": [-9]}, {"since_late": "decreasing"})
    assert risk(model, since_late=-9.0) < 0.25 < 0.4 < risk(model, since_late=1.0)
    assert model.report.reasons[0].text_if_special
    assert trained(records, special_codes={"since_*": [-9, 59]}).special_codes == {"since_late": [-9, 59]}
    assert trained(records, special_codes={"*": []}).special_codes == {}


def repeat_customers():
    """A customer's loans are alike and end alike, but nothing carries over to another customer."""
    rng = random.Random(1)
    people = [(number, rng.random(), rng.random(), rng.choice("GB")) for number in range(120)]
    who, first, second, status = zip(*rng.sample(people * 5, 600), strict=True)
    first = [value + rng.random() / 1e4 for value in first]
    return table(customer_id=who, first=first, second=second, status=status)


def test_one_customers_loans_do_not_flatter_the_validation():
    records = repeat_customers()
    model = trained(records, "knn", preset="textbook")
    assert (model.customer_column, model.validation.records) == ("customer_id", 600)
    assert model.validation.auc < 0.62
    assert (
        trained(replace(records, columns=records.columns[1:]), "knn", preset="textbook").validation.auc > 0.9
    )


def test_grouping_by_customer_ignores_the_order_of_rows_and_how_ids_are_spelt():
    records = repeat_customers()
    renamed = column("customer_id", [f"C{999 - int(each)}" for each in values(records, "customer_id")])
    other = rows_of(replace(records, columns=[renamed, *records.columns[1:]]), range(599, -1, -1))
    assert trained(records).report == trained(other).report


def test_a_book_with_half_its_loans_bad_gets_usable_cut_offs_and_is_told_why():
    status = values(BOOK, "status")
    bad = [at for at in range(1200) if status[at] == "B"]
    half = rows_of(BOOK, bad + [at for at in range(1200) if status[at] == "G"][: len(bad)])
    policy = trained(half).report.policy
    assert (policy.loss_ratio, policy.break_even) == (1, 0.5)
    assert 0.35 < policy.approve_share < 0.65
    assert "would have lost money" in policy.assumption
    assert trained(half, loss_ratio=5).report.policy.loss_ratio == 5


def test_a_book_that_pays_at_the_default_loss_ratio_keeps_it():
    kept = [at for at, status in enumerate(values(BOOK, "status")) if status == "G" or at % 3 == 0]
    assert trained(rows_of(BOOK, kept)).report.policy.loss_ratio == 5


def test_the_one_approval_rate_is_the_held_out_one():
    report = trained(BOOK).report
    approved = report.decisions[0]
    assert report.policy.approve_share == (approved.good + approved.bad) / 1200


def test_the_held_out_tallies_keep_the_auc_and_single_nobody_out():
    model = trained(BOOK, "knn")
    assert sum(totals(model.held_out)) == 1200
    assert auc(model.held_out) == pytest.approx(model.validation.auc, abs=0.002)
    assert min(good + bad for _, good, bad in model.held_out) >= 5


AMOUNTS = [RNG.randrange(10, 400) * 100 for _ in range(1000)]
WIDE = [min(round(RNG.lognormvariate(10, 1.5)), 3_000_000) for _ in range(20_000)]


def described(numbers):
    return describe(column("amount", numbers), ColumnFormat("number"), (), pools_rare=True)


@pytest.mark.parametrize(
    "amounts",
    [AMOUNTS, WIDE, [*AMOUNTS, 9_000_000], [*AMOUNTS[:80], 4_000_000], [*AMOUNTS, 0, -700], [*AMOUNTS, -1e6]],
)
def test_an_absurd_loan_is_far_whatever_slips_training_had(amounts):
    feature = described(amounts)
    for amount in (5_000_000, -500):
        assert not feature.covers(amount)
        assert feature.is_far(amount)
    assert not any(map(feature.is_far, (1000, 45_000)))


def test_rare_counts_and_natural_negatives_are_not_far():
    assert not described([0] * 998 + [1, 2]).is_far(3)
    assert not described([amount - 5000 for amount in AMOUNTS]).is_far(-6000)
