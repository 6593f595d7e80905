import random
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

from app.core.knn import fitting, learned, search
from app.core.learner import BAD, GOOD
from tests.core.knn_samples import METRICS, book, fit, new_applicants, risk, sample_of, tuned
from tests.core.learners import reloaded, rows_of


def random_table(rng):
    """Its numbers run from 0 to 128 in whole steps, so that gower's bands lose nothing."""
    makers = [
        lambda: rng.choice("ab"),
        lambda: rng.choice(["a", "b", "c", "d", None]),
        lambda: float(rng.randint(0, 128)),
        lambda: rng.choice([0.0, 64.0, 128.0, None]),
    ]
    chosen = rng.choices(makers, k=rng.randint(1, 7))
    rows = [[make() for make in chosen] for _ in range(rng.randint(10, 70))]
    for row, end in zip(rows, (0.0, 128.0), strict=False):
        row[:] = [end if make in makers[2:] else "a" for make in chosen]
    training = rows[:-5]
    return sample_of(training, [rng.randrange(3) for _ in training]), rows[-8:]


def naive_distance(metric, first, second):
    gaps = [
        Fraction(abs(a - b)) / 128
        if metric == "gower" and isinstance(a, float) and isinstance(b, float)
        else Fraction(a != b)
        for a, b in zip(first, second, strict=True)
    ]
    return float(sum(gaps) / (len(gaps) if metric == "gower" else 1))


def naive_voters(sample, distances, k):
    radius = sorted(distances)[k - 1]
    everyone = zip(sample.ids, distances, sample.labels, strict=True)
    return sorted((voter for voter in everyone if voter[1] <= radius), key=lambda voter: (voter[1], voter[0]))


def naive_vote(voters, classes, weighting):
    furthest = voters[-1][1]
    votes = [0] * classes
    for _, distance, label in voters:
        votes[label] += 1 / (distance + furthest / 10) ** 2 if weighting == "distance" and furthest else 1
    return [own / sum(votes) for own in votes]


class TestSearch:
    @pytest.mark.parametrize("block", [4, 16, 1000])
    @pytest.mark.parametrize("metric", ["overlap", "gower"])
    def test_neighbours_and_votes_are_those_of_a_naive_search(self, metric, block, monkeypatch):
        monkeypatch.setattr(fitting, "RECORDS_PER_PLAIN_BLOCK", block)
        rng = random.Random(block)
        for _ in range(40):
            sample, queries = random_table(rng)
            k, weighting = rng.randint(1, len(sample.ids)), rng.choice(["uniform", "distance"])
            model = reloaded(fit(sample, k=k, metric=metric, weighting=weighting))
            for query in queries:
                voters = naive_voters(sample, [naive_distance(metric, query, r) for r in rows_of(sample)], k)
                assert model.neighbours(query, 100) == voters
                expected = naive_vote(voters, sample.classes, weighting)
                assert model.estimate(query).probabilities == pytest.approx(expected)

    @pytest.mark.parametrize(("k", "risk_weight"), [(1, 1), (12, 0.3), (12, 0), (70, 1)])
    def test_skipping_risk_blocks_loses_no_neighbour(self, k, risk_weight, monkeypatch):
        monkeypatch.setattr(learned, "MIN_BLOCK_RECORDS", 30)
        sample = book(150)
        model = fit(sample, metric="learned", k=k, risk_weight=risk_weight)
        assert len(model.to_data()["blocks"]) == (5 if risk_weight else 1)
        ids, matrix = model.distances()
        assert matrix == [list(column) for column in zip(*matrix, strict=True)]
        stored = sample.take([sample.ids.index(id_) for id_ in ids])
        for row, distances in zip(rows_of(stored), matrix, strict=True):
            assert model.neighbours(row, 200) == naive_voters(stored, distances, k)

    def test_a_large_block_is_searched_exactly(self):
        rng = random.Random(0)
        rows = [rng.choices("abc", k=9) for _ in range(9003)]
        sample = sample_of(rows[3:], rng.choices([GOOD, BAD], k=9000))
        model = fit(sample, k=15)
        for query in rows[:3]:
            distances = [sum(a != b for a, b in zip(query, row, strict=True)) for row in rows[3:]]
            assert model.neighbours(query, 9000) == naive_voters(sample, distances, 15)

    def test_overlap_tells_apart_any_number_of_categories_and_numbers(self):
        rows = [[f"branch {number}", number / 7] for number in range(70_000)]
        model = reloaded(fit(sample_of(rows, [GOOD, BAD] * 35_000), k=1, metric="overlap"))
        for number in (0, 253, 256, 65_533, 69_999):
            assert model.neighbours(rows[number], 5) == [(f"r{number:05}", 0, number % 2)]
        assert [voter[:2] for voter in model.neighbours(["branch 1", 257 / 7], 5)] == [
            ("r00001", 1),
            ("r00257", 1),
        ]

    def test_the_textbook_takes_gower_for_numbers_and_is_within_its_stated_resolution(self):
        rng = random.Random(1)
        values = [rng.uniform(-1234.5, 98765.4) for _ in range(60)]
        model = fit(sample_of([[value] for value in values], [GOOD, BAD] * 30))
        assert model.params == {"k": 3, "metric": "gower"}
        span = max(values) - min(values)
        for first, row in zip(values, model.distances()[1], strict=True):
            assert row == pytest.approx([abs(first - second) / span for second in values], abs=0.03)

    def test_a_number_beyond_the_training_range_is_nearest_to_that_end(self):
        model = fit(sample_of([[10.0], [20.0], [30.0]], [BAD, GOOD, GOOD]), k=1)
        assert [risk(model, [value]) for value in (-1e300, 1e300)] == [1, 0]

    def test_threads_and_a_full_cache_change_no_answer(self, monkeypatch):
        applicants = new_applicants()
        rows = rows_of(applicants)[:60]
        for model in map(tuned, METRICS):
            expected = [model.estimate(row, 0.3) for row in rows]
            monkeypatch.setattr(search, "MAX_CACHE_BYTES", 20_000)
            with ThreadPoolExecutor(4) as pool:
                assert list(pool.map(reloaded(model).estimate, rows, [0.3] * 60)) == expected
