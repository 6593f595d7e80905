import random

import pytest

from app.core.banding import between, quantile_edges
from app.core.bits import by_code, having, members, select
from app.core.entropy import entropy, information_gain


@pytest.mark.parametrize(
    ("counts", "bits"), [([5, 0], 0), ([3, 3], 1), ([2, 2, 2, 2], 2), ([9, 5], 0.940286)]
)
def test_entropy_is_in_bits(counts, bits):
    assert entropy(counts) == pytest.approx(bits, abs=1e-6)


def test_gain_runs_from_nothing_to_the_whole_entropy():
    assert information_gain([[1, 2], [2, 4]]) == pytest.approx(0)
    assert information_gain([[3, 0], [0, 3]]) == 1


@pytest.mark.parametrize(
    ("low", "high"), [(0.3, 0.30000000000000004), (-1.7e308, 1.7e308), (0, 5e-324), (10, 90)]
)
def test_a_threshold_separates_its_neighbours(low, high):
    assert low <= between(low, high) < high


def test_a_repeated_value_does_not_use_up_the_bands():
    assert len(quantile_edges([0.0] * 900 + [float(n) for n in range(1, 101)], 10)) == 9


@pytest.mark.parametrize("count", [1, 2, 3, 33, 256])
@pytest.mark.parametrize("size", [0, 1, 7, 8, 9, 1000])
def test_every_record_is_in_the_set_of_its_code(count, size):
    codes = bytes(random.Random(size).choices(range(count), k=size))
    sets = by_code(codes, count)
    assert sets == [having(codes, [code]) for code in range(count)]
    expected = [position for position, code in enumerate(codes) if code == count - 1]
    assert list(select(range(size), sets[-1])) == list(members(sets[-1])) == expected
