from collections import Counter

import pytest

from tests.core.tree_samples import NAMES, awkward, fit, sample_of, strangers


def holds(condition, value):
    """By the fields that the manual describes."""
    if value is None:
        return condition.blank
    if value in condition.codes + condition.other_codes:
        return value in condition.codes
    match condition.op:
        case "<=" | ">":
            return (value > condition.value) == (condition.op == ">")
        case "in" | "not in":
            return (value in condition.value) == (condition.op == "in")
    return value == condition.value or condition.op == "is not blank"


@pytest.mark.parametrize("preset", ["textbook", "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_every_applicant_meets_one_rule_and_gets_its_probabilities(preset, seed):
    sample = awkward(seed, 300)
    model = fit(sample, preset, min_leaf=2, max_leaves=40, shrinkage=5, guide_trees=0)
    rules, names = model.rules(NAMES) + model.stop_rules(NAMES), [column.name for column in sample.features]
    for row in strangers(sample):
        values = dict(zip(names, row, strict=True))
        (met,) = [rule for rule in rules if all(holds(one, values[one.feature]) for one in rule.conditions)]
        assert tuple(met.probabilities.values()) == model.estimate(row).probabilities
    for rule in rules:
        assert set(Counter((one.feature, one.op == ">") for one in rule.conditions).values()) == {1}


def test_a_rule_keeps_only_the_tightest_limits():
    model = fit(sample_of("GGGGBBGB", n=range(8)))
    assert [rule.text for rule in model.rules(NAMES)] == [
        "If n <= 3.5, then G",
        "If n > 3.5 and n <= 5.5, then B",
        "If n > 5.5 and n <= 6.5, then G",
        "If n > 6.5, then B",
    ]


def test_the_tree_and_the_rules_show_who_stops_at_an_inner_node():
    model = fit(sample_of("GGGGBB", arrears=list("nnnyyy"), debt=[1, 9, 9, 1, 9, 9]))
    root = model.describe(NAMES)
    assert [node.stop and node.stop.text for node in (root, *(branch.node for branch in root.branches))] == [
        "(arrears not in {n, y} or blank)",
        None,
        "debt is blank",
    ]
    (rule,) = model.stop_rules(NAMES, "B")
    assert (rule.text, rule.counts) == ("If arrears = y and debt is blank, then B", {"G": 1, "B": 2})
