import math
import os
import random
import subprocess
import sys
from dataclasses import replace
from itertools import permutations

import pytest

from app.core import knn
from app.core.knn import tuning
from app.core.learner import BAD, GOOD
from app.errors import InvalidError
from tests.core.knn_samples import (
    METRICS,
    fit,
    five_applicants,
    loan_history,
    new_applicants,
    risk,
    sample_of,
    tuned,
    with_reference,
)
from tests.core.learners import columns_of, reloaded, rows_of


class TestFiveApplicants:
    def test_the_textbook_settings_are_three_neighbours_by_overlap(self):
        five = five_applicants()
        assert fit(five).params == {"k": 3, "metric": "overlap"}

    def test_the_distances_are_the_published_matrix(self):
        five = five_applicants()
        assert fit(five).distances() == (
            ["Peter", "Sue", "John", "Mary", "Fred"],
            [[0, 1, 2, 1, 2], [1, 0, 1, 2, 1], [2, 1, 0, 3, 2], [1, 2, 3, 0, 1], [2, 1, 2, 1, 0]],
        )

    def test_every_order_of_the_rows_gives_the_published_votes(self):
        five = five_applicants()
        for order in permutations(range(5)):
            model = fit(five.take(order))
            assert [risk(model, row) for row in rows_of(five)] == [1 / 3, 1 / 2, 1 / 2, 2 / 3, 2 / 3]

    def test_the_neighbours_shown_are_those_that_vote_nearest_first_and_then_by_id(self):
        five = five_applicants()
        sue = rows_of(five)[1]
        voters = [("Sue", 0, GOOD), ("Fred", 1, BAD), ("John", 1, BAD), ("Peter", 1, GOOD)]
        assert fit(five).neighbours(sue, 10) == voters
        assert fit(five).neighbours(sue, 2) == voters[:2]

    def test_everyone_who_is_not_approved_gets_a_reason(self):
        five = five_applicants()
        model = with_reference(fit(five), five, 0.5)
        estimates = model.estimate_all(five.rows(), 0.5)
        debt, income, married = range(3)
        assert [estimate.impacts[0][0] for estimate in estimates[1:]] == [debt, married, income, income]
        assert estimates[3].impacts == ((income, pytest.approx(1 / 3)),)

    def test_when_nobody_is_approved_reasons_are_measured_against_the_good_loans(self):
        five = five_applicants()
        model = fit(five)
        model.set_reference([[], [], []])
        assert model.estimate(["High", "Low", "Yes"], 0.5).impacts[0][0] == 1


class TestPitfalls:
    def test_all_tied_rows_vote(self):
        assert risk(fit(sample_of([["rent"]] * 10, [GOOD] * 5 + [BAD] * 5)), ["rent"]) == 0.5

    @pytest.mark.parametrize("labels", [[GOOD, BAD], [BAD, GOOD]])
    @pytest.mark.parametrize("weighting", ["uniform", "distance"])
    def test_a_tied_vote_stays_tied_whatever_the_labels(self, labels, weighting):
        model = fit(sample_of([["rent"], ["own"]], labels), k=2, weighting=weighting)
        assert model.estimate(["boat"]).probabilities == (0.5, 0.5)

    @pytest.mark.parametrize("preset", ["textbook", "auto"])
    def test_k_above_the_row_count_is_refused_with_the_cause(self, preset):
        five = five_applicants()
        with pytest.raises(InvalidError, match="k is 6, but there are only 5 records"):
            fit(five, preset, k=6)

    @pytest.mark.parametrize("weighting", ["uniform", "distance"])
    @pytest.mark.parametrize("metric", METRICS)
    @pytest.mark.parametrize("preset", ["textbook", "auto"])
    def test_degenerate_data_gives_finite_answers_alone_and_in_a_batch(self, preset, metric, weighting):
        extremes = [-1.7e308, 1.797e308, 5e-324, 0.3, 0.30000000000000004]
        rows = [[7.0, "same", None, extremes[n % 5], extremes[3 + n % 2], "ab"[n % 2]] for n in range(60)]
        sample = sample_of(rows, [int(n % 3 == 0) for n in range(60)])
        model = fit(sample, preset, metric=metric, weighting=weighting)
        model.set_reference(columns_of(sample))
        queries = [rows[0], [None] * 6, [8.0, "other", "new", 1e308, -1.0, "boat"]]
        alone = [model.estimate(query, 0) for query in queries]
        assert reloaded(model).estimate_all(queries, 0) == alone
        for probabilities, impacts in alone:
            assert sum(probabilities) == pytest.approx(1)
            assert all(0 < impact <= 1 for _, impact in impacts)

    @pytest.mark.parametrize("metric", ["gower", "learned"])
    def test_a_special_code_is_not_near_the_numbers_beside_it(self, metric):
        rows = [[-9.0]] * 40 + [[float(months)] for months in range(80)]
        sample = sample_of(rows, [GOOD] * 40 + [BAD] * 40 + [GOOD] * 40, special_codes={"f00": [-9]})
        model = fit(sample, "auto", metric=metric)
        assert risk(model, [-9.0]) < 0.2
        assert risk(model, [-8.0]) > 0.8

    @pytest.mark.parametrize("metric", ["overlap", "gower"])
    def test_the_order_of_rows_and_columns_changes_nothing(self, metric):
        history = loan_history()
        applicants = new_applicants()
        shuffled = history.take(random.Random(0).sample(range(1500), 1500))
        backwards = replace(shuffled, features=shuffled.features[::-1])
        first, second = (fit(own, metric=metric, k=9, weighting="distance") for own in (history, backwards))
        assert first.estimate_all(applicants.rows()) == second.estimate_all(
            row[::-1] for row in applicants.rows()
        )

    def test_the_hash_seed_changes_nothing(self):
        script = (
            "import json, random; from app.core import knn; from app.core.learner import Sample;"
            "from app.core.table import Column; rng = random.Random(0);"
            "columns = [Column(n, 'category', rng.choices(n * 9 + 'pqrstuv', k=99)) for n in ('ab', 'cd')];"
            "sample = Sample(columns, rng.choices([0, 1], k=99), 2, list(map(str, range(99))), True);"
            "print(json.dumps(knn.fit(sample, 'auto', {}, lambda _: None).to_data()))"
        )
        outputs = {
            subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
            for seed in "12"
        }
        assert len(outputs) == 1


class TestParams:
    @pytest.mark.parametrize(
        "params",
        [
            *({"k": k} for k in (0, 1001, 2.5, "3", True, None)),
            *({"metric": metric} for metric in ("euclid", ["gower"])),
            *({"smoothing": smoothing} for smoothing in (-1, math.nan, math.inf, "1")),
            {"weighting": True},
            {"risk_weight": 1.1},
            {"risk_weight": 1, "metric": "gower"},
            {"max_depth": 3},
        ],
    )
    def test_a_bad_setting_is_refused_by_name_without_any_data(self, params):
        with pytest.raises(InvalidError, match=next(iter(params))) as refusal:
            knn.check_params(params)
        assert refusal.value.code == "invalid_params"

    def test_a_monotone_constraint_is_refused(self):
        five = five_applicants()
        with pytest.raises(InvalidError, match="monotone"):
            fit(replace(five, monotone={"f00": 1}))

    def test_too_many_special_codes_are_refused(self):
        with pytest.raises(InvalidError, match="at most 200 special codes"):
            fit(sample_of([[1.0]] * 3, [GOOD, BAD, BAD], special_codes={"f00": range(201)}))

    def test_given_settings_win_over_tuning(self):
        history = loan_history()
        given = {"k": 4, "weighting": "distance", "risk_weight": 0.5}
        assert fit(history, "auto", **given).params.items() >= given.items()

    @pytest.mark.parametrize("metric", METRICS)
    def test_fitting_with_a_models_settings_tunes_nothing(self, metric, monkeypatch):
        history = loan_history()
        model = tuned(metric)
        monkeypatch.delattr(tuning, "try_votes")
        again = with_reference(fit(history, "auto", **model.params), history, 1 / 6)
        assert again.to_data() == model.to_data()

    def test_progress_rises_to_one(self):
        five = five_applicants()
        seen = []
        knn.fit(five, "auto", {}, seen.append)
        assert seen == sorted(seen)
        assert seen[-1] == 1
