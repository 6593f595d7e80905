"""The statistics of monitoring, in seeded simulations where only approved loans get outcomes."""

import random
from collections import Counter
from dataclasses import replace
from math import exp

import pytest
from scipy.stats import chi2, chi2_contingency, norm

from app.core import evaluation
from app.core.monitoring.differences import Z_95, compare_aucs
from app.core.monitoring.significance import standard_errors_apart
from app.demo import loan_book
from benchmarks import alarms
from benchmarks.accuracy import DATA_SETS
from tests.data import public_file


def test_healthy_runs_are_quiet_and_planted_faults_are_caught():
    spec = replace(alarms.SPEC, algorithm="scorecard", features=["bureau_score", "debt_ratio", "checking"])
    pool, raised = list(loan_book.loans(20_000, seed=1)), Counter()
    for seed in range(2, 12):
        lender = alarms.Lender(list(loan_book.loans(alarms.TRAINING_LOANS, seed)), spec)
        raised.update(alarms.simulate(lender, pool, random.Random(seed)))
    healthy = [raised.pop(kind) for kind in list(raised) if kind.startswith("Healthy")]
    assert (len(healthy), len(raised)) == (2, 3)
    assert sum(healthy) <= 1
    assert min(raised.values()) >= 9, raised


@pytest.mark.parametrize(
    ("name", "algorithm"), [*((name, "scorecard") for name in DATA_SETS), ("hmeq", "forest")]
)
def test_a_healthy_run_on_public_data_raises_no_alarm(name, algorithm):
    assert alarms.public_run(public_file(f"{name}.csv").parent, name, algorithm) == []


@pytest.mark.parametrize("other", [[30, 30, 40], [18, 27, 55], [42, 38, 20]])
def test_the_distance_between_samples_is_the_g_tests(other):
    usual = [300, 350, 350]
    statistic, _, freedom, _ = chi2_contingency([usual, other], lambda_="log-likelihood")
    assert standard_errors_apart(usual, other) == pytest.approx(
        norm.isf(chi2.sf(statistic, freedom)), abs=0.3
    )


def test_the_interval_of_a_difference_in_auc_is_as_wide_as_chance_makes_it():
    rng, found = random.Random(0), []
    for _ in range(200):
        risks = [rng.gauss(-1, 1) for _ in range(300)]
        is_bad = [rng.random() < 1 / (1 + exp(-risk)) for risk in risks]
        first, second = ([round(risk + rng.gauss(0, 0.6), 1) for risk in risks] for _ in range(2))
        found.append(compare_aucs(first, second, is_bad))
    areas = [evaluation.auc(evaluation.tally(scores, is_bad)) for scores in (first, second)]
    assert found[-1].auc_difference == pytest.approx(areas[1] - areas[0])
    spread = (sum(each.auc_difference**2 for each in found) / 200) ** 0.5
    assert sum(each.interval.high - each.auc_difference for each in found) / 200 == pytest.approx(
        Z_95 * spread, rel=0.15
    )
    assert sum(each.verdict != "no_clear_difference" for each in found) <= 16
