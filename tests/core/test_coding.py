from bisect import bisect_left

import pytest

from app.core.coding import ValueMap, row_mapper


def test_a_row_is_mapped_by_band_category_code_and_blank():
    quoted = "'); 1 / 0 #"
    map_row = row_mapper(
        [
            ValueMap(2, {None: 9, -1.0: 8}, [1.0, 2.0], [0, 1, 2]),
            ValueMap(0, {None: 7, quoted: 6}, None, [5]),
            ValueMap(1, {None: 4}, [0.0], [10, 11]),
        ]
    )
    rows = [(quoted, 0.0, 1.0), ("new", 0.5, 1.5), (None, None, -1.0), (None, -3.0, None), (None, 0.0, 2.5)]
    assert list(map(map_row, rows)) == [[0, 6, 10], [1, 5, 11], [8, 7, 4], [9, 7, 10], [2, 7, 10]]


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 15, 16, 200])
def test_a_number_on_an_edge_is_in_the_lower_band(count):
    edges, values = list(map(float, range(count))), [half / 2 for half in range(-1, 2 * count)]
    map_row = row_mapper([ValueMap(0, {None: -1}, edges, range(count + 1))])
    assert [map_row([value]) for value in values] == [[bisect_left(edges, value)] for value in values]
