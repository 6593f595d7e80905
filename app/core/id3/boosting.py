"""Gradient boosting with the ID3 grower, starting from the scorecard's additive model.

For each tree, a record is drawn with the probability that the model so far gets it wrong. Among those drawn,
bad loans less good ones is then the gradient of the log loss, and their number is twice its curvature, on
average (local case-control sampling, Fithian and Hastie 2014). So a tree that separates the classes there
corrects the model, and growing it takes nothing but counts.
"""

from bisect import bisect_left
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from math import ceil, exp, log, log1p
from operator import and_
from random import Random

from app.core import bit_sliced
from app.core.bits import RecordSet
from app.core.id3.coding import Coding
from app.core.id3.growing import FeatureSampler, grow
from app.core.id3.monotone import bounded_at_midpoints
from app.core.id3.records import CodedSample, NodeRecords
from app.core.id3.settings import AUTO, ForestSettings
from app.core.id3.tree import Split, Tree
from app.core.learner import BAD, GOOD, Progress
from app.core.risk_score import CodedFeature, fit_score

# Log-odds are whole multiples of 1/UNIT, which add up exactly.
UNIT = 256
# By class: a margin is the log-odds of a record's own class, so a rise in risk lowers a good loan's.
SIGNS = (-1, 1)
# A leaf's step comes from this many fresh draws, as the one that chose its splits would flatter it.
DRAWS_PER_STEP = 2
NOISE_PERIOD = 4096
# Margins are read back to 2 ** this many units.
READING_BIT = 4

FEATURE_SHARE, MAX_FEATURES_PER_NODE = 1 / 3, 16
# The first trees are small and take short steps, which suits any data and needs no tuning.
CAUTIOUS_TREES, CAUTIOUS_RATE, CAUTIOUS_LEAVES, CAUTIOUS_SHRINKAGE = 100, 0.1, 8, 30
# They are left this share of the additive model to find for themselves, which averages out its noise.
RELEARNT_SHARE = 0.4


def usual_settings(features: int, trees: int) -> ForestSettings:
    per_node = min(ceil(FEATURE_SHARE * features), MAX_FEATURES_PER_NODE)
    return ForestSettings(
        min_leaf=2, max_leaves=24, shrinkage=2, trees=trees, features_per_node=per_node, **AUTO
    )


def boost_cautiously(
    coded: CodedSample, settings: ForestSettings, progress: Progress = lambda share: None
) -> tuple["Booster", list[Tree]]:
    """The additive model and the first trees, within these settings."""
    count = min(settings.trees, CAUTIOUS_TREES)
    cautious = replace(
        settings,
        max_leaves=min(settings.max_leaves or CAUTIOUS_LEAVES, CAUTIOUS_LEAVES),
        shrinkage=max(settings.shrinkage, CAUTIOUS_SHRINKAGE),
    )
    booster = Booster(coded, additive_share=1 - RELEARNT_SHARE * count / CAUTIOUS_TREES)
    trees = []
    for done in range(1, count + 1):
        trees.append(booster.add_tree(cautious, CAUTIOUS_RATE))
        progress(done / count)
    return booster, trees


class Booster:
    """The model so far, as each record's margin. The sample's codes must each fit a byte."""

    def __init__(self, coded: CodedSample, additive_share: float) -> None:
        self._codings = coded.codings
        self.learning = self.records = coded.records_between(0, coded.size)
        score = fit_score([_coded_feature(coded, coding) for coding in coded.codings], coded.source.labels)
        good, bad = self.records.counts
        mean = log((bad + 0.5) / (good + 0.5))
        self.base = round(UNIT * (mean + additive_share * (score.base - mean)))
        # By feature and code.
        self.effects = [[round(UNIT * additive_share * one) for one in some] for some in score.effects]
        self._margins = [bit_sliced.from_groups([]) for _ in SIGNS]
        self._add([(self.base, self.records.vectors)])
        for coding, effects in zip(coded.codings, self.effects, strict=True):
            self._add(list(zip(effects, self._by_code(coding), strict=True)))
        periods = coded.size // NOISE_PERIOD + 2
        self._noise = [int.from_bytes(plane * periods, "little") for plane in _logistic_noise()]
        self._random = Random(0)

    def trial(self, learning: NodeRecords) -> "Booster":
        """A copy that goes on learning from only some of the records."""
        trial = copy(self)
        trial.learning, trial._random = learning, Random(1)
        return trial

    def add_tree(self, settings: ForestSettings, learning_rate: float) -> Tree:
        drawn = NodeRecords(self.records.numbering, self._draw())
        tree = grow(drawn, settings, FeatureSampler(settings.features_per_node, self._random))
        reaching = self._route(tree)
        draws = [self._draw() for _ in range(DRAWS_PER_STEP)]
        newton_steps = []
        for vectors in reaching:
            good, bad = (
                sum([(draw[label] & vectors[label]).bit_count() for draw in draws]) / DRAWS_PER_STEP
                for label in (GOOD, BAD)
            )
            newton_steps.append(2 * (bad - good) / (bad + good + settings.shrinkage or 1))
        for node, step in zip(
            tree.nodes, bounded_at_midpoints(tree, newton_steps, self._codings), strict=True
        ):
            node.step = round(UNIT * learning_rate * step)
        self._add(
            [(node.step, some) for node, some in zip(tree.nodes, reaching, strict=True) if not node.split]
        )
        return tree

    def margins(self, records: NodeRecords, label: int) -> list[tuple[float, RecordSet]]:
        """One class of these records, grouped by their margin in log-odds."""
        groups = bit_sliced.to_groups(self._margins[label], records.vectors[label], READING_BIT)
        return [((floor + 2**READING_BIT / 2) / UNIT, some) for floor, some in groups]

    def log_loss(self, records: NodeRecords) -> float:
        groups = self.margins(records, GOOD) + self.margins(records, BAD)
        return sum(some.bit_count() * (log1p(exp(-abs(margin))) - min(margin, 0)) for margin, some in groups)

    def _draw(self) -> list[RecordSet]:
        """A margin plus logistic noise is negative exactly as often as the model errs on that record."""
        drawn = []
        for margins, records in zip(self._margins, self.learning.vectors, strict=True):
            shift = self._random.randrange(NOISE_PERIOD)
            noise = [plane >> shift & records for plane in self._noise]
            drawn.append(bit_sliced.negative(bit_sliced.add(margins, noise)) & records)
        return drawn

    def _add(self, groups: Sequence[tuple[int, Sequence[RecordSet]]]) -> None:
        """Raises the log-odds of a bad loan by a step for each group of records, given by class."""
        self._margins = [
            bit_sliced.add(
                margins, bit_sliced.from_groups((sign * step, some[label]) for step, some in groups)
            )
            for label, (sign, margins) in enumerate(zip(SIGNS, self._margins, strict=True))
        ]

    def _route(self, tree: Tree) -> list[Sequence[RecordSet]]:
        """The records at each node, by class. A value that the draw missed joins the largest branch."""
        reaching: list[Sequence[RecordSet]] = [self.records.vectors] * len(tree.nodes)
        for index, node, grown in tree.forks():
            sizes = [sum(tree.nodes[child].counts) for child in node.children]
            node.split = split = grown.without_stops(sizes.index(max(sizes)))
            coding = self._codings[split.feature]
            by_class = [
                _branches(split, len(sizes), coding, masks) for masks in self.records.numbering.masks(coding)
            ]
            for child, taking in zip(node.children, zip(*by_class, strict=True), strict=True):
                reaching[child] = list(map(and_, reaching[index], taking))
        return reaching

    def _by_code(self, coding: Coding) -> list[Sequence[RecordSet]]:
        by_class = [
            [mask ^ masks[code - 1] if 0 < code < coding.ordered else mask for code, mask in enumerate(masks)]
            for masks in self.records.numbering.masks(coding)
        ]
        return list(zip(*by_class, strict=True))


def _coded_feature(coded: CodedSample, coding: Coding) -> CodedFeature:
    codes = coded.codes(coding.feature)
    return CodedFeature(codes, coding.size, coding.ordered, coding.direction, is_ignored=not coding.matters)


def _branches(split: Split, branches: int, coding: Coding, masks: Sequence[RecordSet]) -> list[RecordSet]:
    taking = [0] * branches
    if split.threshold is not None:
        taking[0] = masks[bisect_left(coding.edges, split.threshold)]
        taking[1] = masks[coding.ordered - 1] ^ taking[0]
    elif coding.ordered:
        taking[split.otherwise] = masks[coding.ordered - 1]
    for code, values in enumerate(coding.apart, coding.ordered):
        taking[split.branch(values[0])] |= masks[code]
    return taking


@cache
def _logistic_noise() -> list[bytes]:
    """The bit planes of the distribution's quantiles, shuffled."""
    quantiles = [
        round(UNIT * log((rank + 0.5) / (NOISE_PERIOD - rank - 0.5))) for rank in range(NOISE_PERIOD)
    ]
    Random(0).shuffle(quantiles)
    return [plane.to_bytes(NOISE_PERIOD // 8, "little") for plane in bit_sliced.from_numbers(quantiles)]
