import random
from bisect import bisect_left
from math import inf, nextafter

import pytest

from app.core.serving.features import BAND_NAMES, NumberBands, describe
from app.core.serving.model import Profile
from app.core.serving.traces import ABOVE, BELOW, MISSING, Tracer
from app.core.table import Column
from app.core.values import ColumnFormat


@pytest.mark.parametrize("seed", range(20))
def test_a_number_is_traced_to_the_band_that_holds_it(seed):
    rng = random.Random(seed)
    values = [float(rng.randint(-9, rng.choice([-8, 0, 40]))) for _ in range(rng.choice([2, 100]))]
    codes = rng.sample([-9.0, -8.0, 3.0, 99.0], rng.randrange(4))
    feature = describe(Column("x", "number", values), ColumnFormat("number"), codes, pools_rare=False)
    tracer = Tracer(Profile(["a", "b"], [feature], ["x"], None, NumberBands([], [1]), []))

    def band(value):
        if feature.covers(value):
            return BAND_NAMES[bisect_left(feature.edges, value)]
        return BELOW if value < (feature.low or 0) else ABOVE

    probes = [
        nextafter(each, way) for each in (*values, *codes, 0.0, 1e308, -1e308) for way in (-inf, each, inf)
    ]
    assert list(*tracer.bands([[each] for each in (None, *probes)])) == [MISSING, *map(band, probes)]
