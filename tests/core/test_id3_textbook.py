import random
from collections import Counter
from itertools import product

import pytest
from pydantic import TypeAdapter

from app.core import id3
from app.core.entropy import information_gain
from tests.core.learners import reloaded, rows_of
from tests.core.tree_samples import NAMES, awkward, fit, loans, read_sample, risk, sample_of
from tests.data import TEXTBOOK, public_file


def test_play_tennis_gives_the_published_gains_and_rules():
    sample, names = read_sample(TEXTBOOK / "play_tennis.csv", "Play", ignore=["Day"])
    model = fit(sample)
    root = model.describe(names)
    assert root.entropy == pytest.approx(0.940286, abs=1e-6)
    gains = {"Outlook": 0.246750, "Humidity": 0.151836, "Wind": 0.048127, "Temperature": 0.029223}
    assert root.gains == pytest.approx(gains, abs=1e-6)
    sunny = next(branch.node for branch in root.branches if branch.condition.value == "Sunny")
    assert sunny.gains == pytest.approx(
        {"Humidity": 0.970951, "Wind": 0.019973, "Temperature": 0.570951}, abs=1e-6
    )
    assert {rule.text for rule in model.rules(names, "Yes")} == {
        "If Outlook = Sunny and Humidity = Normal, then Yes",
        "If Outlook = Overcast, then Yes",
        "If Outlook = Rain and Wind = Weak, then Yes",
    }
    assert TypeAdapter(id3.TreeNode).dump_python(root)["branches"][0]["condition"]["op"] == "="


@pytest.mark.parametrize(
    ("file", "target", "feature", "gain", "leaves"),
    [
        ("contact_lenses.csv", "contact-lenses", "tear-prod-rate", 0.548795, 9),
        ("car.csv", "class", "safety", 0.262184, 296),
    ],
)
def test_the_tree_is_the_one_that_weka_grows(file, target, feature, gain, leaves):
    sample, names = read_sample(public_file(file), target)
    model = fit(sample)
    root = model.describe(names)
    assert (root.feature, model.leaves, len(model.rules(names))) == (feature, leaves, leaves)
    assert root.gains[feature] == pytest.approx(gain, abs=1e-6)


def naive_gain(values, labels, is_number):
    """The best gain over every way to split, or None if there is no way."""
    ways = [values]
    if is_number:
        cuts = product(set(values) - {None}, [False, True])
        ways = [[blank if value is None else value > cut for value in values] for cut, blank in cuts]
    gains = []
    for branches in ways:
        counts = Counter(zip(branches, labels, strict=True))
        if len(set(branches)) > 1:
            gains.append(
                information_gain([[counts[one, label] for label in set(labels)] for one in set(branches)])
            )
    return max(gains, default=None)


def random_sample(seed):
    rng = random.Random(seed)
    size = 420 if seed % 15 == 0 else rng.randint(2, 60)
    columns = {}
    for name in "abcd":
        pool = [*range(rng.choice([2, 5, 2000])), *[None] * rng.choice([0, 1, 3])]
        spell = rng.choice([str, float])
        columns[name] = [None if value is None else spell(value) for value in rng.choices(pool, k=size)]
    return sample_of(rng.choices(range(rng.randint(2, 4)), k=size), **columns)


@pytest.mark.parametrize("seed", range(60))
def test_every_node_splits_as_a_naive_id3_would(seed):
    sample = random_sample(seed)
    tree, rows = fit(sample).tree, rows_of(sample)
    reached = {0: range(len(rows))}
    for index, node in enumerate(tree.nodes):
        labels = [sample.labels[at] for at in reached[index]]
        assert list(node.counts) == [labels.count(label) for label in range(sample.classes)]
        gains = {
            feature: naive_gain([rows[at][feature] for at in reached[index]], labels, column.type == "number")
            for feature, column in enumerate(sample.features)
            if len(set(labels)) > 1
        }
        gains = {feature: gain for feature, gain in gains.items() if gain is not None}
        assert node.gains == pytest.approx(gains)
        assert bool(node.split) == bool(gains)
        if split := node.split:
            assert split.feature == min(
                at for at, gain in gains.items() if gain > max(gains.values()) - 1e-10
            )
            made = information_gain([tree.nodes[child].counts for child in node.children])
            assert made == pytest.approx(gains[split.feature])
            for branch, child in enumerate(node.children):
                reached[child] = [
                    at for at in reached[index] if split.branch(rows[at][split.feature]) == branch
                ]


@pytest.mark.parametrize("seed", range(15))
def test_the_order_of_rows_and_of_classes_does_not_matter(seed):
    sample = random_sample(seed)
    order = random.Random(seed).sample(range(len(sample.labels)), len(sample.labels))
    assert fit(sample.take(order)).to_data() == fit(sample).to_data()
    columns = {column.name: column.values for column in sample.features}
    mirrored = fit(sample_of([1 - label % 2 for label in sample.labels], **columns))
    plain = fit(sample_of([label % 2 for label in sample.labels], **columns))
    assert [node.split for node in mirrored.tree.nodes] == [node.split for node in plain.tree.nodes]


def test_an_unseen_value_gets_the_counts_of_the_node_that_it_reached():
    model = fit(sample_of("BBGG", area=["n", "n", "n", "s"], home=["rent", "rent", "own", "hut"]))
    assert risk(model, "n", "boat") == risk(model, "n", None) == 0.5
    assert model.features_used(("n", "boat")) == {1}
    assert model.path(("n", "boat"), NAMES) == []


def test_a_value_that_never_reached_a_node_gets_its_counts():
    model = fit(
        sample_of(
            "BBGGGGG", area=list("nnnssss"), home=["rent", "rent", "own", "hut", "rent", "rent", "rent"]
        )
    )
    assert risk(model, "n", "hut") == 2 / 3


def test_blanks_go_the_same_way_in_training_scoring_and_explanation():
    model = fit(sample_of("BBBG", income=[10, None, None, 90]))
    (step,) = model.path([None], NAMES)
    assert (step.condition.text, step.condition.blank) == ("(income <= 50 or blank)", True)
    assert step.counts == {"G": 0, "B": 3}
    assert (risk(model, None), risk(model, 50.0), risk(model, 50.1)) == (1, 1, 0)


def test_being_blank_can_be_the_whole_split():
    model = fit(sample_of("GBBG", income=[10, None, None, 90]))
    assert [rule.text for rule in model.rules(NAMES)] == [
        "If income is not blank, then G",
        "If income is blank, then B",
    ]


@pytest.mark.parametrize("make", [lambda: awkward(1), lambda: loans(8000)])
@pytest.mark.parametrize("preset", ["textbook", "auto"])
def test_replaying_the_training_rows_gives_every_nodes_counts(make, preset):
    sample = make()
    tree = reloaded(
        fit(sample, preset, min_leaf=2, max_leaves=300, shrinkage=0, guide_trees=3 * (preset == "auto"))
    ).tree
    ends = zip(tree.ends(rows_of(sample)), sample.labels, strict=True)
    counts = Counter((index, label) for end, label in ends for index in tree.path_to(end))
    assert [node.counts for node in tree.nodes] == [
        [counts[at, 0], counts[at, 1]] for at in range(len(tree.nodes))
    ]


def test_xor_is_learnt_though_no_first_split_gains():
    sample = sample_of("GBBG", a=["0", "0", "1", "1"], b=[0, 1, 0, 1], constant=["x"] * 4)
    model = fit(sample)
    assert [risk(model, *row) for row in rows_of(sample)] == [0, 1, 1, 0]
    assert [share > 0 for share in model.importances()] == [True, True, False]


def test_equal_rows_with_opposite_outcomes_end_in_a_mixed_leaf_without_a_label():
    model = fit(sample_of("GB", a=["x", "x"], b=[1, 1], empty=[None, None]))
    assert (model.leaves, risk(model, None, None, None), model.describe(NAMES).label) == (1, 0.5, None)


def test_a_tree_may_be_deeper_than_the_call_stack():
    model = fit(sample_of("GB" * 600, n=range(1200)))
    model.set_reference([[0.0, 2.0]])
    model = reloaded(model)
    assert max(len(model.path([n], NAMES)) for n in (0.0, 1199.0)) > 1000
    assert max(len(rule.conditions) for rule in model.rules(NAMES)) == 2
    assert model.describe(NAMES).records == 1200
    assert [risk(model, float(n)) for n in range(1200)] == [0, 1] * 600


def test_the_threshold_shown_is_the_one_used_and_it_separates():
    model = fit(sample_of("GB", rate=[0.3, 0.30000000000000004]))
    assert [rule.text for rule in model.rules(NAMES)] == ["If rate <= 0.3, then G", "If rate > 0.3, then B"]
    assert (risk(model, 0.3), risk(model, 0.30000000000000004)) == (0, 1)


def test_of_two_identical_columns_the_first_by_name_is_taken():
    assert fit(sample_of("GGB", z=[1, 2, 3], a=[1, 2, 3])).describe(NAMES).feature == "a"


def test_there_may_be_more_classes_and_categories_than_fit_a_byte():
    model = fit(sample_of(range(300), code=[f"c{n}" for n in range(300)]))
    assert all(model.estimate([f"c{n}"]).probabilities[n] == 1 for n in range(300))


@pytest.mark.parametrize("bands", [None, 32])
def test_a_special_code_is_not_read_as_a_quantity(bands):
    sample = sample_of("GGBB", late=[3, 4, 14, -9], special_codes={"late": [-9, -8]})
    model = fit(sample, bands=bands)
    assert [risk(model, value) for value in (-9.0, -8.5, -8.0, 14.0)] == [1, 0, 0.5, 1]
    assert [rule.conditions[0].text for rule in model.rules(NAMES)] == [
        "late <= 9 except {-9, -8}",
        "(late > 9 except {-8} or code -9)",
    ]


def test_a_category_with_more_values_than_there_is_room_for_gives_way():
    model = fit(sample_of("GGBBGB", town=list("abcdef"), debt=[1, 2, 7, 8, 7, 9]), max_leaves=3)
    assert (model.describe(NAMES).feature, model.leaves) == ("debt", 3)
