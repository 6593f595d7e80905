import json
import random
from math import fsum, log

import pytest
from sklearn.metrics import roc_auc_score

from app.core import scorecard
from app.core.decision.policy import PointsScale, Policy
from app.core.logistic import logistic
from app.core.running_scores import UNIT, RunningScores
from app.core.scorecard.classing import roundest
from app.core.scorecard.points_table import as_lines
from app.errors import InvalidError
from tests.core.learners import reloaded, rows_of
from tests.core.tree_samples import NAMES, awkward, fit, loans, risk, sample_of, strangers


def card_of(sample, preset="auto", **params):
    return fit(sample, preset, scorecard, **params)


def band_in(feature, value):
    """As a person would look it up in the points table."""

    def holds(band):
        if value is None or band.kind == "blank":
            return value is None and band.kind == "blank"
        if band.kind == "range":
            return (band.above is None or band.above < value) and (band.up_to is None or value <= band.up_to)
        return band.kind == "other"

    listed = [band for band in feature.bands if value in band.values]
    (band,) = listed or filter(holds, feature.bands)
    return band


def bands_of(table, sample, row):
    values = {column.name: value for column, value in zip(sample.features, row, strict=True)}
    return [(each, band_in(each, values[each.feature])) for each in table.features]


class TestPoints:
    def test_whole_points_add_up_to_the_score(self):
        sample = awkward(1)
        card = card_of(sample)
        table = card.points_table()
        for row in rows_of(sample) + strangers(sample):
            earned = [band.points for _, band in bands_of(table, sample, row)]
            explained = [line.points for line in card.explain(row, NAMES)["points"]]
            assert {type(points) for points in earned + explained} == {int}
            assert table.base_points + sum(earned) == sum(explained) == Policy(0, 1).score(risk(card, *row))

    @pytest.mark.parametrize(
        "scale", [PointsScale(600, 50, 50), PointsScale(500, 20, 40), PointsScale(0, 1, 7)]
    )
    def test_on_another_scale_the_sum_rounds_half_up_to_the_score(self, scale):
        sample = awkward(1)
        card = card_of(sample)
        table = card.points_table(scale)
        for row in strangers(sample):
            total = table.base_points + fsum(band.points for _, band in bands_of(table, sample, row))
            assert fsum(line.points for line in card.explain(row, NAMES, scale)["points"]) == pytest.approx(
                total
            )
            assert (round(total, 5) + 0.5) // 1 == Policy(0, 1, points=scale).score(risk(card, *row))

    def test_an_explanation_adds_up_beyond_the_end_of_the_scale(self):
        card = card_of(awkward(1))
        card = scorecard.Scorecard({}, 1000, card.characteristics)
        row = [1.0, "own", 0.0, "t0"]
        lines = card.explain(row, NAMES)["points"]
        assert sum(line.points for line in lines) == Policy(0, 1).score(risk(card, *row)) == 886

    def test_the_counts_are_those_of_the_training_records(self):
        sample = awkward(2)
        table = card_of(sample).points_table()
        columns = {column.name: column.values for column in sample.features}
        for each in table.features:
            homes = [band_in(each, value) for value in columns[each.feature]]
            for band in each.bands:
                labels = [label for home, label in zip(homes, sample.labels, strict=True) if home is band]
                assert (band.records, band.good, band.bad) == (len(labels), labels.count(0), labels.count(1))

    def test_the_table_prints_every_band(self):
        table = card_of(sample_of("G" * 90 + "B" * 60, late=[0] * 100 + [3] * 50)).points_table()
        assert [line.split()[:-4] for line in as_lines(table)[3:5]] == [["up", "to", "0"], ["over", "0"]]
        assert as_lines(table)[3].split()[-3:] == ["90", "10", "10.0%"]


class TestBands:
    @pytest.mark.parametrize("max_bands", [2, 8])
    def test_there_are_few_and_blanks_and_codes_have_their_own(self, max_bands):
        table = card_of(awkward(3, 3000), max_bands=max_bands).points_table()
        kinds = {each.feature: [band.kind for band in each.bands] for each in table.features}
        assert max(each.count("range") + each.count("categories") for each in kinds.values()) <= max_bands
        assert kinds["late"][-5:] == ["special_code"] * 4 + ["blank"]
        assert kinds["home"][-2:] == ["other", "blank"]

    @pytest.mark.parametrize(
        ("low", "high", "edge"),
        [(4812.3, 5390, 5000), (2, 3, 2), (-3, 4, 0), (-1, 0, -1), (0.31, 0.37, 0.35), (-1290, -1110, -1200)],
    )
    def test_an_edge_is_the_roundest_number_that_fits(self, low, high, edge):
        assert roundest(low, high) == edge

    @pytest.mark.parametrize(
        ("low", "high"), [(0.3, 0.30000000000000004), (1e308, 1.7e308), (5e-324, 1e-323)]
    )
    def test_an_edge_parts_any_two_numbers(self, low, high):
        assert low <= roundest(low, high) < high

    def test_a_handful_of_records_cannot_turn_the_points_back(self):
        outcomes = "G" * 1800 + "B" * 200 + "G" * 200 + "B" * 800 + "G" * 30
        card = card_of(sample_of(outcomes, late=[0] * 2000 + [2] * 1000 + [8] * 30))
        assert risk(card, 0.0) < risk(card, 2.0) == risk(card, 8.0)

    def test_a_number_that_is_filled_in_only_late_in_a_large_sample_is_still_banded(self):
        card = card_of(sample_of("GB" * 10_100, late=[None] * 20_000 + [0, 5] * 100))
        assert risk(card, 0.0) < 0.2 < 0.8 < risk(card, 5.0)


class TestFit:
    def test_it_ranks_new_applicants_and_expects_as_many_bad_loans_as_there_were(self):
        history, new = loans(3000), loans(2000, seed=1)
        card = card_of(history)
        assert roc_auc_score(new.labels, card.log_odds(new.rows())) > 0.75
        assert fsum(map(logistic, card.log_odds(history.rows()))) == pytest.approx(
            sum(history.labels), rel=0.04
        )

    def test_it_recovers_known_odds(self):
        outcomes = "B" * 100 + "G" * 9900 + "B" * 2000 + "G" * 8000
        card = card_of(sample_of(outcomes, home=["own"] * 10_000 + ["rent"] * 10_000))
        assert card.log_odds([["own"], ["rent"]]) == pytest.approx([log(1 / 99), log(1 / 4)], abs=0.05)

    @pytest.mark.parametrize("values", [[None] * 40, [7] * 40, list("abcdefghijklmnopqrst") * 2])
    def test_a_feature_that_tells_nothing_leaves_the_bad_rate(self, values):
        sample = sample_of("GGGB" * 10, x=values)
        assert risk(card_of(sample), values[0]) == pytest.approx(0.25, abs=0.02)

    def test_running_scores_match_plain_arithmetic_far_out_too(self):
        rng = random.Random(0)
        codes = bytes(rng.randrange(4) for _ in range(4000))
        groups = [sum(1 << at for at, code in enumerate(codes) if code == own) for own in range(4)]
        scores = RunningScores(len(codes), -UNIT)
        for _ in range(20):
            scores.add(codes, [-2 * UNIT, 7, 150, 2 * UNIT])
        plain = [
            codes.count(own) * logistic(-1 + 20 * step)
            for own, step in enumerate([-2, 7 / UNIT, 150 / UNIT, 2])
        ]
        assert scores.expected(groups) == pytest.approx(plain, rel=0.002, abs=0.01)

    def test_a_stored_scorecard_gives_the_same_answers(self):
        sample = awkward(4)
        card, rows = card_of(sample), strangers(sample)
        assert reloaded(card).estimate_all(rows, 0) == card.estimate_all(rows, 0)
        assert reloaded(card).points_table() == card.points_table()

    def test_more_than_two_classes_are_refused(self):
        with pytest.raises(InvalidError, match="two classes"):
            card_of(sample_of([0, 1, 2] * 20, x=range(60)))

    @pytest.mark.parametrize(
        "params", [{"bands": 3}, {"max_bands": 1}, {"max_bands": 2.5}, {"max_bands": True}]
    )
    def test_a_wrong_setting_is_refused(self, params):
        with pytest.raises(InvalidError, match="max_bands"):
            scorecard.check_params(params)


def test_the_reasons_are_the_features_that_lost_the_most_points():
    sample = loans(1500)
    card = card_of(sample)
    table = card.points_table()
    for row in strangers(sample):
        lost = {each.feature: each.best_points - band.points for each, band in bands_of(table, sample, row)}
        cited = [lost[sample.features[at].name] for at, _ in card.estimate(row, 0).impacts]
        assert cited == sorted(lost.values(), reverse=True)[: len(cited) or 1]


def test_a_better_than_usual_value_is_a_reason_only_for_want_of_any_other():
    rates = {0: 1, 1: 3, 2: 8}
    cases = [(late, home) for late in (0, 1, 2, 2, 2) for home in ("own", "rent")] * 40
    rows = [(*case, draw < rates[case[0]] + 8 * (case[1] == "rent")) for case in cases for draw in range(20)]
    late, home, bad = zip(*rows, strict=True)
    card = card_of(sample_of([NAMES[each] for each in bad], home=home, late=late))
    applicants = [("rent", 2.0), ("rent", 1.0), ("own", 1.0), ("own", 0.0)]
    cited = [{at for at, _ in each.impacts} for each in card.estimate_all(applicants, 0)]
    assert cited == [{0, 1}, {0}, {1}, set()]


def test_an_erased_category_is_forgotten_and_the_others_keep_their_points():
    card = card_of(sample_of("GGGBBB", home=["own"] * 3 + ["rent"] * 2 + ["barge"]), "textbook")
    fewer = reloaded(card.without(["5"], {0: ["barge"]}))
    assert "barge" in json.dumps(card.to_data())
    assert "barge" not in json.dumps(fewer.to_data())
    assert [risk(fewer, home) for home in ("own", "rent", "barge")] == [
        risk(card, x) for x in ("own", "rent", "new")
    ]
