import csv
import random
from statistics import fmean

import pytest
from sklearn.metrics import roc_auc_score

from app.core.learner import BAD, GOOD, MANY_RARE
from tests.core.knn_samples import METRICS, book, fit, loan_history, new_applicants, risk, sample_of, tuned
from tests.core.learners import reloaded, rows_of
from tests.data import public_file


class TestAuto:
    def test_the_learned_metric_ranks_new_applicants_better_than_the_textbook(self):
        history = loan_history()
        applicants = book(2000, seed=1)

        def auc(model):
            return roc_auc_score(applicants.labels, [risk(model, row) for row in rows_of(applicants)])

        assert auc(fit(history, "auto")) > max(auc(fit(history)) + 0.1, 0.75)

    def test_tuning_finds_a_pattern_that_no_single_feature_shows(self):
        rng = random.Random(0)
        rows = [[rng.random(), rng.random()] for _ in range(600)]
        model = fit(sample_of(rows, [int((a > 0.5) != (b > 0.5)) for a, b in rows]), "auto")
        assert risk(model, [0.2, 0.8]) > 0.9
        assert risk(model, [0.8, 0.8]) < 0.1

    @pytest.mark.parametrize("metric", METRICS)
    def test_no_probability_is_a_certainty(self, metric):
        model = fit(sample_of([["a"] * 30, ["b"] * 30] * 200, [GOOD, BAD] * 200), "auto", metric=metric)
        assert 0 < risk(model, ["a"] * 30) < 0.01
        assert 0.99 < risk(model, ["b"] * 30) < 1

    @pytest.mark.parametrize("metric", METRICS)
    @pytest.mark.parametrize("rare", [MANY_RARE - 1, MANY_RARE])
    def test_rare_categories_are_one_and_a_new_one_joins_them_if_they_are_many(self, metric, rare):
        rows = [["common"]] * 90 + [[f"rare {number}"] for number in range(rare)] * 9
        labels = [GOOD] * 90 + [BAD] * (9 * rare - 3) + [GOOD] * 3
        model = reloaded(fit(sample_of(rows, labels), "auto", metric=metric))
        assert len({risk(model, [f"rare {number}"]) for number in range(rare)}) == 1
        assert (risk(model, ["new"]) == risk(model, ["rare 0"])) == (rare >= MANY_RARE)

    def test_the_learned_metric_takes_hundreds_of_common_categories(self):
        rows = [[f"town {number}"] for number in range(300)] * 10 + [["town 299"]] * 30
        model = fit(sample_of(rows, [GOOD] * 3000 + [BAD] * 30), "auto")
        assert risk(model, ["town 299"]) > 0.5 > risk(model, ["town 298"])

    def test_a_plain_classifier_learns_four_classes(self):
        with public_file("car.csv").open() as file:
            _, *cars = csv.reader(file)
        random.Random(0).shuffle(cars)
        names = sorted({car[-1] for car in cars})
        model = fit(sample_of([c[:-1] for c in cars[300:]], [names.index(c[-1]) for c in cars[300:]]), "auto")
        estimates = [model.estimate(car[:-1], 0) for car in cars[:300]]
        guesses = [names[shares.index(max(shares))] for shares, _ in estimates]
        assert fmean(guess == car[-1] for guess, car in zip(guesses, cars, strict=False)) > 0.9
        assert all(min(shares) > 0 and not impacts for shares, impacts in estimates)

    def test_a_plain_classifier_takes_hundreds_of_classes(self):
        rows = [[f"group {number % 3}", float(number // 3)] for number in range(300)] * 2
        model = reloaded(fit(sample_of(rows, list(range(300)) * 2), "auto", k=2))
        shares = model.estimate(rows[299]).probabilities
        assert shares[299] == max(shares) > 10 * shares[0]

    def test_importance_follows_the_evidence(self):
        rng = random.Random(0)
        labels = rng.choices([GOOD, BAD], k=400)
        rows = [[label + rng.gauss(0, 1), rng.random(), "same"] for label in labels]
        telling, noise, constant = fit(sample_of(rows, labels), "auto", risk_weight=1).importances()
        assert telling > 3 * noise > constant == 0
        assert telling + noise == pytest.approx(1)


@pytest.mark.parametrize("metric", METRICS)
class TestReasons:
    def test_mending_the_reasons_lowers_the_risk_and_the_first_counts_most(self, metric):
        applicants = new_applicants()
        model, rng = tuned(metric), random.Random(0)
        rows = sorted(rows_of(applicants), key=lambda row: risk(model, row))
        falls = []
        for row in rows[-80:]:
            safe = rng.choice(rows[:20])
            named = [position for position, _ in model.estimate(row, 0).impacts]
            other = rng.choice([position for position in range(20) if position != named[0]])
            mended = [
                [safe[at] if at in changed else value for at, value in enumerate(row)]
                for changed in (named, named[:1], [other])
            ]
            falls.append([risk(model, row) - risk(model, own) for own in mended])
        of_all, of_first, of_other = zip(*falls, strict=True)
        assert fmean(fall > 0 for fall in of_all) >= 0.9
        assert fmean(of_first) > 2 * fmean(of_other)

    def test_from_the_threshold_up_there_are_one_to_four_ranked_reasons(self, metric):
        applicants = new_applicants()
        for probabilities, impacts in tuned(metric).estimate_all(applicants.rows(), 0.25):
            sizes = [impact for _, impact in impacts]
            assert len(sizes) in ((1, 2, 3, 4) if probabilities[BAD] >= 0.25 else (0,))
            assert sizes == sorted(sizes, reverse=True)
            assert all(size > 0 for size in sizes)

    def test_a_stored_model_gives_the_same_answers(self, metric):
        applicants = new_applicants()
        rows = list(applicants.rows())
        assert reloaded(tuned(metric)).estimate_all(rows, 0.4) == tuned(metric).estimate_all(rows, 0.4)
