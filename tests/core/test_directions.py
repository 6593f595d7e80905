import random

import pytest

from app.core.directions import find_directions
from tests.core.tree_samples import NAMES, sample_of


def direction_of(risk, values, seed=0, **options):
    rng = random.Random(seed)
    outcomes = [NAMES[rng.random() < risk(value)] for value in values]
    return find_directions(sample_of(outcomes, x=values, **options), ["x"]).get("x", "free")


@pytest.mark.parametrize(
    ("risk", "direction"),
    [
        (lambda x: 0.1 + x / 400, 1),
        (lambda x: 0.4 - x / 400, -1),
        (lambda x: 0.6 if x > 95 else 0.2, 1),
        (lambda x: 0.2, 0),
        (lambda x: 0.1 + abs(x - 50) / 100, "free"),
    ],
)
def test_a_number_rises_falls_turns_or_has_no_effect(risk, direction):
    assert direction_of(risk, list(range(100)) * 30) == direction


def test_blanks_and_special_codes_are_no_part_of_the_trend():
    def risk(x):
        return 0.9 if x in (None, -9) else 0.1 + x / 30

    values = [None, -9, *range(10)] * 200
    assert direction_of(risk, values) == "free"
    assert direction_of(risk, values, special_codes={"x": [-9]}) == 1


@pytest.mark.parametrize("distinct", [3, 100])
def test_noise_seldom_shows_a_trend_and_never_a_turn(distinct):
    found = [
        direction_of(lambda x: 0.25, list(range(distinct)) * (600 // distinct), seed) for seed in range(100)
    ]
    assert "free" not in found
    assert found.count(0) >= 90


def test_a_few_records_set_a_direction_only_by_their_defaults():
    def direction(outcomes):
        sample = sample_of(("G" * 19 + "B") * 200 + outcomes, arrears=[0] * 4000 + [1] * len(outcomes))
        return find_directions(sample, ["arrears"])["arrears"]

    assert (direction("G" * 60), direction("GB" * 6)) == (0, 1)


def test_only_the_named_numbers_get_a_direction():
    sample = sample_of("GB" * 50, a=[0, 1] * 50, b=[0, 1] * 50, blank=[None] * 100, job=["x", "y"] * 50)
    assert find_directions(sample, ["a", "blank", "job"]) == {"a": 1, "blank": 0}
