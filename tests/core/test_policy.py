import math
from dataclasses import asdict

import pytest
from pydantic import TypeAdapter

from app.core.decision.policy import PointsScale, Policy, ReasonWording


@pytest.mark.parametrize(
    ("probability", "decision"),
    [(0, "approve"), (0.099, "approve"), (0.1, "refer"), (0.25, "refer"), (0.251, "decline"), (1, "decline")],
)
def test_both_cut_offs_belong_to_the_refer_band(probability, decision):
    assert Policy(0.1, 0.25).decide(probability) == decision


def test_the_default_scale_is_600_at_50_to_1_and_20_more_at_twice_the_odds():
    assert [Policy(0.5, 0.5).score(probability) for probability in (1 / 51, 1 / 101, 2 / 3)] == [
        600,
        620,
        467,
    ]


def test_a_lender_can_use_its_own_scale():
    policy = Policy(0.5, 0.5, points=PointsScale(base_score=500, base_odds=1, points_to_double=50))
    assert [policy.score(0.5), policy.score(1 / 3)] == [500, 550]


def test_certainty_has_a_finite_score_in_the_right_order():
    assert [Policy(0.5, 0.5).score(probability) for probability in (0, 0.001, 0.999, 1)] == [
        886,
        686,
        288,
        88,
    ]


@pytest.mark.parametrize("cutoffs", [(0.3, 0.2), (-0.1, 0.2), (0.1, 25), (math.nan, 0.2), (0.1, math.inf)])
def test_senseless_cut_offs_are_refused(cutoffs):
    with pytest.raises(ValueError, match="approve_below"):
        Policy(*cutoffs)


@pytest.mark.parametrize(
    ("name", "value"),
    [("base_odds", 0), ("points_to_double", -20), ("points_to_double", 1e308), ("base_score", math.nan)],
)
def test_a_senseless_scale_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        PointsScale(**{name: value})


def test_a_reason_cannot_be_empty():
    with pytest.raises(ValueError, match="text"):
        ReasonWording("R1", " ")


def test_a_policy_in_use_is_still_plain_data():
    policy = Policy(0.1, 0.2, ("income",), reasons={"income": ReasonWording("R1", "Income too low")})
    policy.score(0.1)
    adapter = TypeAdapter(Policy)
    assert adapter.validate_json(adapter.dump_json(policy)) == policy
    assert adapter.dump_python(policy) == asdict(policy)
