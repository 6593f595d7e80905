"""What holds for every algorithm, through `train`."""

import json
import math
import os
import random
import subprocess
import sys
from bisect import bisect_left
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from app.core import algorithms, evaluation
from app.core.training import Report, TrainingSpec, train
from tests.core.training_runs import ALGORITHMS, QUICK, refusal, risk, risks, row, trained
from tests.core.training_tables import column, loans, rows_of, table, values, with_columns

pytestmark = pytest.mark.parametrize("algorithm", ALGORITHMS)
both_presets = pytest.mark.parametrize("preset", ["auto", "textbook"])

BOOK = loans(400)
NEW = loans(1500, seed=1)
FEW_NEW = rows_of(NEW, range(100))


@cache
def model_of(algorithm, preset="auto"):
    return trained(BOOK, algorithm, preset=preset)


def findings(model):
    return model.validation, model.suggested_policy, model.reference_scores, model.report.importance


def test_the_reported_auc_is_what_new_applicants_show(algorithm):
    model = model_of(algorithm)
    tested = evaluation.auc(evaluation.tally(risks(model, NEW), [s == "B" for s in values(NEW, "status")]))
    assert tested > 0.72
    assert model.validation.auc_interval.low < tested < model.validation.auc_interval.high


@both_presets
def test_the_final_model_is_fitted_on_every_record(algorithm, preset):
    model = model_of(algorithm, preset)
    assert sorted(model.sample.ids) == sorted(BOOK.ids)


@both_presets
def test_applicants_like_those_of_training_show_no_shift_in_score(algorithm, preset):
    model = model_of(algorithm, preset)
    edges = sorted(set(model.reference_scores[80::80]))
    expected, actual = (
        [sum(bisect_left(edges, score) == band for score in scores) for band in range(len(edges) + 1)]
        for scores in (model.reference_scores, risks(model, NEW))
    )
    assert evaluation.psi_status(evaluation.psi(expected, actual)) == "stable"


@both_presets
def test_the_order_of_rows_and_columns_and_the_spelling_of_labels_change_nothing(algorithm, preset):
    shuffled = rows_of(BOOK, random.Random(1).sample(range(400), 400))
    renamed = column("status", [{"G": "aa", "B": "zz"}[label] for label in values(shuffled, "status")])
    other = replace(shuffled, columns=[renamed, *shuffled.columns[-2::-1]])
    first, second = model_of(algorithm, preset), trained(other, algorithm, preset=preset, bad_labels=["zz"])
    assert risks(first, FEW_NEW) == risks(second, FEW_NEW)
    assert findings(first) == findings(second)


def test_identical_columns_give_the_same_model_in_either_order(algorithm):
    twins = with_columns(BOOK, debt_copy=values(BOOK, "debt"))
    first, second = (trained(replace(twins, columns=twins.columns[::step]), algorithm) for step in (1, -1))
    assert findings(first) == findings(second)


def test_another_hash_seed_gives_the_same_model(algorithm):
    script = (
        "from tests.core.training_runs import *; from tests.core.training_tables import *\n"
        f"model = trained(loans(200), {algorithm!r})\n"
        "print(model.learner.to_data(), model.report, model.validation, model.sample.ids)"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    )
    assert first == second


@both_presets
def test_a_stored_model_gives_the_same_answers(algorithm, preset):
    model = model_of(algorithm, preset)
    loaded = algorithms.ALGORITHMS[algorithm].package.load(
        json.loads(json.dumps(model.learner.to_data(), allow_nan=False))
    )
    rows = list(zip(*(values(FEW_NEW, feature.name) for feature in model.sample.features), strict=True))
    assert loaded.estimate_all(rows, 0.0) == model.learner.estimate_all(rows, 0.0)


def test_tuning_ignores_the_order_of_rows_and_its_params_give_the_same_model_again(algorithm):
    untuned = {"trees": 4} if algorithm == "forest" else {}
    model = trained(rows_of(BOOK, range(60)), algorithm, params=untuned)
    for params in (untuned, model.learner.params):
        again = trained(rows_of(BOOK, range(59, -1, -1)), algorithm, params=params)
        assert risks(again, FEW_NEW) == risks(model, FEW_NEW)


@both_presets
def test_every_applicant_gets_the_same_finite_answer_alone_and_in_a_batch(algorithm, preset):
    model = trained(with_columns(BOOK, same=[1] * 400, empty=[None] * 400), algorithm, preset=preset)
    copy = {feature.name: feature.values[0] for feature in model.sample.features}
    odd = [{}, dict.fromkeys(copy), {"home": "boat"}, {"income": 1e300, "debt": -1e300, "same": 2.0}]
    rows = [row(model, **(copy | changes)) for changes in odd]
    batch = model.learner.estimate_all(rows, 0.0)
    assert batch == [model.learner.estimate(each, 0.0) for each in rows]
    assert all(math.fsum(estimate.probabilities) == pytest.approx(1) for estimate in batch)


def test_every_decline_has_ranked_reasons_that_the_report_lists(algorithm):
    model = model_of(algorithm)
    listed = {reason.feature for reason in model.report.reasons}
    policy = model.suggested_policy
    rows = list(zip(*(values(FEW_NEW, feature.name) for feature in model.sample.features), strict=True))
    estimates = model.learner.estimate_all(rows, policy.approve_below)
    turned_away = [each for each in estimates if policy.decide(each.probabilities[1]) != "approve"]
    assert turned_away
    for estimate in turned_away:
        impacts = [impact for _, impact in estimate.impacts]
        assert 1 <= len(impacts) <= 4
        assert impacts == sorted(impacts, reverse=True)
        assert impacts[-1] > 0
        assert {model.sample.features[at].name for at, _ in estimate.impacts} <= listed


def test_the_suggested_policy_refers_at_most_a_tenth_around_break_even(algorithm):
    model = trained(BOOK, algorithm, loss_ratio=5)
    policy, summary = model.suggested_policy, model.report.policy
    assert 0.13 < policy.approve_below <= 1 / 6 <= policy.decline_above < 0.2
    decisions = list(map(policy.decide, risks(model, NEW)))
    assert max(summary.refer_share, decisions.count("refer") / len(decisions)) <= 0.1
    assert summary.approve_share == pytest.approx(decisions.count("approve") / len(decisions), abs=0.1)


def test_a_report_is_plain_json(algorithm):
    report, adapter = model_of(algorithm).report, TypeAdapter(Report)
    assert adapter.validate_json(json.dumps(adapter.dump_python(report), allow_nan=False)) == report


def test_progress_only_rises_and_ends_at_one(algorithm):
    seen = []
    train(BOOK, TrainingSpec("status", ["B"], algorithm=algorithm, params=QUICK[algorithm]), seen.append)
    assert seen == sorted(seen)
    assert 0 <= seen[0] < seen[-1] == 1


def is_only_for_credit(algorithm):
    if algorithm == "scorecard":
        assert refusal(BOOK, algorithm, bad_labels=[]).code == "bad_labels_needed"
    return algorithm == "scorecard"


def test_a_plain_classifier_has_accuracy_and_no_credit_figures(algorithm):
    if is_only_for_credit(algorithm):
        return
    levels = ["low" if debt < 20 else "high" if debt > 40 else "middle" for debt in values(BOOK, "debt")]
    model = trained(with_columns(BOOK, level=levels), algorithm, target="level", bad_labels=[])
    assert model.validation.accuracy > 0.6
    assert sorted(model.report.confusion.labels) == ["high", "low", "middle"]
    assert sum(map(sum, model.report.confusion.counts)) + sum(model.report.confusion.tied) == 400
    assert (model.validation.auc, model.suggested_policy, model.report.reasons) == (None, None, [])


def test_classes_of_equal_size_are_numbered_without_regard_to_their_names(algorithm):
    if is_only_for_credit(algorithm):
        return

    def probabilities(names):
        records = table(debt=values(BOOK, "debt")[:90], status=list(names) * 30)
        model = trained(records, algorithm, bad_labels=[])
        by_class = dict(zip(model.classes, model.learner.estimate([30.0]).probabilities, strict=True))
        return [by_class[name] for name in names], model.validation

    assert probabilities("abc") == probabilities("zyx")


@both_presets
@pytest.mark.parametrize(
    ("statuses", "code"), [("G" * 60, "one_class"), ("B" + "G" * 59, "too_few_bad_loans")]
)
def test_what_could_not_score_is_refused_at_training(algorithm, preset, statuses, code):
    records = table(debt=values(BOOK, "debt")[:60], status=list(statuses))
    assert refusal(records, algorithm, preset=preset).code == code


@pytest.mark.parametrize("statuses", ["BB" + "G" * 58, "G" + "B" * 59])
def test_a_very_rare_outcome_still_trains_and_is_called_too_rare(algorithm, statuses):
    model = trained(table(debt=values(BOOK, "debt")[:60], status=list(statuses)), algorithm)
    assert 0 <= risk(model, debt=30.0) <= 1
    assert {"few_bad_loans", "few_good_loans"} <= {warning.code for warning in model.warnings}


def test_a_declared_code_is_not_read_as_a_quantity(algorithm):
    rng = random.Random(0)
    months = [-9 if rng.random() < 0.06 else rng.randrange(1, 60) for _ in range(1500)]
    status = ["B" if rng.random() < (0.6 if 0 < month < 15 else 0.08) else "G" for month in months]
    model = trained(table(months=months, status=status), algorithm, special_codes={"Months": [-9]})
    assert risk(model, months=-9.0) < 0.25 < 0.4 < risk(model, months=1.0)


def test_awkward_text_stays_as_it_is(algorithm):
    awkward = ['R&D "west" <2y\\', "=1+1"]
    records = table(select=awkward * 5, status=["G", "B"] * 5)
    model = trained(records, algorithm)
    assert model.features == ["select"]
    assert risk(model, select=awkward[0]) < 0.5 < risk(model, select=awkward[1])
