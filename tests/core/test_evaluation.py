import math
import random

import numpy as np
import pytest
from sklearn import metrics

from app.core import evaluation
from app.core.evaluation import tally


def scored(seed, count=400):
    """Few digits give many ties."""
    rng = random.Random(seed)
    scores = [round(rng.random(), 1 + seed % 4) for _ in range(count)]
    return scores, [int(rng.random() < 0.1 + 0.6 * score) for score in scores]


@pytest.mark.parametrize("seed", range(8))
def test_measures_agree_with_scikit_learn(seed):
    scores, labels = scored(seed)
    tallies = tally(scores, labels)
    false, true, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
    assert evaluation.auc(tallies) == pytest.approx(metrics.roc_auc_score(labels, scores))
    assert evaluation.gini(tallies) == pytest.approx(2 * metrics.roc_auc_score(labels, scores) - 1)
    assert evaluation.brier(tallies) == pytest.approx(metrics.brier_score_loss(labels, scores))
    assert evaluation.ks(tallies) == pytest.approx(max(abs(true - false)))
    curve = evaluation.roc(tallies, steps=1000)
    assert [point.false_positive_rate for point in curve] == pytest.approx(list(false))
    assert [point.true_positive_rate for point in curve] == pytest.approx(list(true))


def test_confusion_and_accuracy_agree_with_scikit_learn():
    rng = random.Random(0)
    actual, predicted = rng.choices(range(3), k=200), rng.choices(range(3), k=200)
    result = evaluation.confusion("abc", actual, predicted)
    assert result.counts == metrics.confusion_matrix(actual, predicted).tolist()
    assert result.accuracy == metrics.accuracy_score(actual, predicted)


def test_a_tied_vote_is_no_right_answer():
    result = evaluation.confusion("GB", [0, 1], map(evaluation.most_probable, [(0.9, 0.1), (0.5, 0.5)]))
    assert (result.counts, result.tied, result.accuracy) == ([[1, 0], [0, 0]], [0, 1], 0.5)


def test_the_interval_has_delongs_variance():
    scores, labels = map(np.array, scored(1))
    bad, good = scores[labels == 1][:, None], scores[labels == 0]
    wins = (bad > good) + (bad == good) / 2
    area = wins.mean()
    error = math.sqrt(wins.mean(1).var(ddof=1) / len(bad) + wins.mean(0).var(ddof=1) / len(good))
    interval = evaluation.auc_interval(tally(scores.tolist(), labels.tolist()))
    assert (interval.low, interval.high) == pytest.approx(
        (area - 1.96 * error, area + 1.96 * error), abs=0.003
    )


def test_tallies_may_come_in_any_order_and_repeat_a_score():
    scores, labels = scored(0)
    one_each = [(score, 1 - label, label) for score, label in zip(scores, labels, strict=True)]
    for measure in (evaluation.auc, evaluation.ks, evaluation.brier, evaluation.calibration, evaluation.roc):
        assert measure(iter(one_each)) == measure(tally(scores, labels))


@pytest.mark.parametrize("labels", [[1, 1, 0, 0], [0, 0, 1, 1]])
def test_equal_scores_separate_nothing_in_any_row_order(labels):
    tallies = tally([0.2] * 4, labels)
    assert (evaluation.auc(tallies), evaluation.ks(tallies)) == (0.5, 0)


@pytest.mark.parametrize("tallies", [[], [(0.2, 5, 0)], [(0.2, 0, 5)], [(0.2, 0, 0)]])
def test_ranking_measures_are_null_without_both_outcomes(tallies):
    for measure in (evaluation.auc, evaluation.auc_interval, evaluation.gini, evaluation.ks):
        assert measure(tallies) is None
    assert evaluation.roc(tallies) == []


def test_nothing_is_calibrated_without_loans():
    assert evaluation.brier([]) is None
    assert evaluation.calibration([]) == []


def test_calibration_bands_hold_everyone_and_keep_equal_scores_together():
    low, high = evaluation.calibration([(0.1, 20, 5), (0.2, 20, 5), (0.6, 20, 30)], count=2)
    assert (low.low, low.high, low.records, low.actual_bad_rate) == (0.1, 0.2, 50, 0.2)
    assert low.predicted_bad_rate == pytest.approx(0.15)
    assert (high.records, high.actual_bad_rate) == (50, 0.6)


def test_psi_is_finite_when_bands_are_empty():
    expected = 0.3 * math.log(1.6) + 0.4999 * math.log(5000) + 0.1999 * math.log(2000)
    assert evaluation.psi([50, 50, 0], [20, 0, 5]) == pytest.approx(expected)
    assert evaluation.psi([50, 50], [7, 7]) == 0
    assert evaluation.psi([50, 50], [0, 0]) is None


@pytest.mark.parametrize(
    ("index", "status"),
    [(0.099, "stable"), (0.1, "moderate_shift"), (0.25, "major_shift"), (None, "too_little_data")],
)
def test_psi_has_a_plain_status(index, status):
    assert evaluation.psi_status(index) == status
