"""Validation, the suggested policy and the warnings."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from app.core import id3
from app.core.decision.policy import Policy
from app.core.training import validation
from tests.core.training_runs import QUICK, risks, trained, warned
from tests.core.training_tables import column, loans, rows_of, table, values, with_columns

BOOK = loans(1200)
MONTHS = [f"{2020 + row // 600}-{1 + row // 50 % 12:02}-15" for row in range(1200)]
DATED = with_columns(BOOK, issued=column("issued", MONTHS, "date"))


@pytest.fixture
def fits(monkeypatch):
    """Each fit's records and params, and the incomes of those that it then scored."""
    seen, real_fit = [], id3.fit

    def fit(sample, preset, params, progress):
        learner = real_fit(sample, preset, params, progress)
        entry = SimpleNamespace(sample=sample, params=params, scored=[])
        seen.append(entry)

        class Watched:
            def __getattr__(self, name):
                return getattr(learner, name)

            def estimate_all(self, rows):
                entry.scored += (rows := list(rows))
                return learner.estimate_all(rows)

        return Watched()

    monkeypatch.setattr(id3, "fit", fit)
    return seen


def fitted_rows(fit):
    return set(zip(*(feature.values for feature in fit.sample.features), strict=True))


def test_each_record_is_validated_by_a_model_that_was_neither_fitted_nor_tuned_on_it(fits):
    model = trained(BOOK)
    *folds, final = fits
    assert (model.validation.method, model.validation.records, len(folds)) == ("cross_validation", 1200, 5)
    for fold in folds:
        assert fold.params == QUICK["id3"]
        assert not fitted_rows(fold) & set(fold.scored)
    assert {row for fold in folds for row in fold.scored} == fitted_rows(final)


def test_a_large_sample_is_validated_on_one_fold_and_tuned_once(fits, monkeypatch):
    monkeypatch.setattr(validation, "_ENOUGH_MINORITY", 40)
    model = trained(BOOK)
    fold, final = fits
    assert model.validation.method == "holdout"
    assert not fitted_rows(fold) & set(fold.scored)
    assert (final.params, len(final.sample.ids)) == (model.learner.params, 1200)


def test_the_bounded_parts_of_a_huge_sample_are_fair_samples(fits, monkeypatch):
    for name, limit in [("_ENOUGH_MINORITY", 30), ("_MAX_FITTED", 200), ("_USUAL_TESTED", 100)]:
        monkeypatch.setattr(validation, name, limit)
    model = trained(BOOK)
    fold, final = fits
    assert (len(fold.sample.ids), final.params) == (200, QUICK["id3"])
    assert sum(fold.sample.labels) / 200 == pytest.approx(sum(final.sample.labels) / 1200, abs=0.08)
    assert model.validation.auc > 0.65


def test_copies_of_a_record_do_not_flatter_the_validation():
    noise = replace(BOOK.columns[-1], values=values(BOOK, "status")[::-1])
    copied = rows_of(replace(BOOK, columns=[*BOOK.columns[:-1], noise]), list(range(300)) * 3)
    model = trained(copied, "knn", preset="textbook")
    assert model.validation.auc < 0.6


def test_people_who_merely_coincide_are_in_every_fold():
    rng = random.Random(0)
    rates = {"own": 0.1, "family": 0.3, "rent": 0.6}
    homes = rng.choices(list(rates), k=900)
    records = table(home=homes, status=["B" if rng.random() < rates[home] else "G" for home in homes])
    model = trained(records)
    assert model.validation.auc > 0.7
    assert set(model.sample.features[0].values[:30]) == set(rates)


def test_the_report_does_not_depend_on_which_equal_record_comes_first():
    rng = random.Random(0)
    sexes = rng.choices("MF", k=1200)
    records = table(home=values(BOOK, "home"), sex=sexes, issued=DATED.columns[-1], status=BOOK.columns[-1])
    reports = [
        trained(rows_of(records, order), date_column="issued").report
        for order in (range(1200), rng.sample(range(1200), 1200))
    ]
    assert reports[0] == reports[1]


def test_out_of_time_validation_learns_only_from_earlier_loans(fits):
    later = trained(DATED, date_column="issued").report.out_of_time
    assert (later.first_test_period, later.validation.records) == ("2021-08", 250)
    assert max(map(int, fits[-2].sample.ids)) == 950
    assert [period.auc is not None for period in later.periods] == [False] * 19 + [True] * 5


def test_the_share_of_finished_loans_is_shown_by_period():
    status = ["Current" if row >= 800 and row % 2 else s for row, s in enumerate(values(BOOK, "status"))]
    model = trained(
        with_columns(DATED, state=status),
        target="state",
        good_labels=["G"],
        ignore=["status"],
        date_column="issued",
    )
    assert [period.finished_share for period in model.report.out_of_time.periods] == [1] * 16 + [0.5] * 8
    assert "unfinished_loans" in warned(model)


def test_a_model_that_has_gone_stale_by_the_latest_loans_says_so():
    status = values(BOOK, "status")
    drifted = with_columns(DATED, state=[*status[:950], *status[:949:-1]])
    assert "weaker_out_of_time" in warned(
        trained(drifted, target="state", ignore=["status"], date_column="issued")
    )


@pytest.mark.parametrize("day", ["2020-01-01", None])
def test_dates_that_divide_nothing_give_a_warning_and_no_figures(day):
    model = trained(with_columns(BOOK, issued=column("issued", [day] * 1200, "date")), date_column="issued")
    assert model.report.out_of_time.validation is None
    assert "not_validated_out_of_time" in warned(model)


def test_the_cut_off_table_adds_up():
    model = trained(BOOK, "knn", loss_ratio=3)
    rows, bad_rate = model.report.cutoffs, values(BOOK, "status").count("B") / 1200
    assert (rows[-1].approval_rate, rows[-1].bad_rate) == (1, bad_rate)
    assert rows[0].bad_rate < bad_rate / 2
    for row in rows:
        assert row.expected_profit == pytest.approx(row.approval_rate * (1 - row.bad_rate - 3 * row.bad_rate))


def test_the_textbook_policy_is_a_plain_vote_unless_a_ratio_is_given():
    assert trained(BOOK, preset="textbook").suggested_policy == Policy(0.5, 0.5)
    policy = trained(BOOK, preset="textbook", loss_ratio=3).suggested_policy
    assert 0.2 < policy.approve_below <= 0.25 <= policy.decline_above < 0.3


@pytest.mark.parametrize("algorithm", ["knn", "forest"])
def test_a_target_approval_rate_is_met_on_new_applicants(algorithm):
    model = trained(BOOK, algorithm, target_approval_rate=0.7)
    decisions = list(map(model.suggested_policy.decide, risks(model, loans(2000, seed=1))))
    assert decisions.count("approve") / 2000 == pytest.approx(0.7, abs=0.04)
    assert decisions.count("refer") / 2000 <= 0.1
    assert "70%" in model.report.policy.assumption


@pytest.mark.parametrize(("loss_ratio", "empty"), [(0.001, "decline"), (1000, "approve")])
def test_a_policy_may_leave_a_decision_with_nobody(loss_ratio, empty):
    report = trained(BOOK, loss_ratio=loss_ratio).report
    assert getattr(report.policy, f"{empty}_share") == 0
    assert sum(entry.good + entry.bad for entry in report.decisions) == 1200


def test_fairness_compares_each_group_with_the_best_treated():
    sexes = ["F" if (debt > 35) == bool(row % 5) else "M" for row, debt in enumerate(values(BOOK, "debt"))]
    model = trained(with_columns(BOOK, sex=sexes))
    women, men = model.report.fairness[0].groups
    assert (women.group, women.records, men.approval_ratio) == ("F", sexes.count("F"), 1)
    assert women.approval_ratio == women.approval_rate / men.approval_rate < 0.8
    assert "'F'" in warned(model)["uneven_approval"]


def test_ages_of_62_and_over_are_a_group_apart_even_from_birth_dates():
    born = column("birth_date", ["1958-01-01", "1960-12-31", "1990-06-01"] * 400, "date")
    model = trained(with_columns(DATED, age=[62, 61, 30] * 400, born=born), date_column="issued")
    for entry in model.report.fairness:
        sizes = {group.group: group.records for group in entry.groups}
        assert sizes == {"25 to 34": 400, "55 to 61": 400, "62 and over": 400}


def test_a_report_quotes_no_id_and_nothing_that_only_two_people_had():
    records = with_columns(
        BOOK,
        religion=["Marker"] * 2 + ["none", "other"] * 599,
        town=["Marker"] * 2 + ["north", "south"] * 599,
        issued=column("issued", ["1999-09-09"] * 2 + MONTHS[2:], "date"),
    )
    model = trained(replace(records, ids=[f"Marker{row}" for row in range(1200)]), date_column="issued")
    shown = repr(replace(model, learner=None, sample=None, descriptions=None))
    assert "Marker" not in shown
    assert "1999-" not in shown


def test_a_sound_model_carries_no_warning():
    assert trained(BOOK).warnings == []


def test_a_model_of_noise_is_called_no_better_than_chance():
    records = table(debt=values(BOOK, "debt")[::-1], status=values(BOOK, "status"))
    assert "no_better_than_chance" in warned(trained(records))
    assert "no_better_than_chance" in warned(trained(records, bad_labels=[]))


def test_a_model_that_leans_on_a_blank_says_so():
    rng = random.Random(0)
    blank_rates = {"B": 0.6, "G": 0.1}
    ratios = [None if rng.random() < blank_rates[s] else rng.random() for s in values(BOOK, "status")]
    assert "'ratio'" in warned(trained(with_columns(BOOK, ratio=ratios)))["leans_on_blanks"]
