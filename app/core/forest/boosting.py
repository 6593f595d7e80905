"""Fitting a boosted forest: cautious trees first, then bold ones while they help held-out records."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import islice, pairwise

from app.core.coding import ValueMap
from app.core.forest.boosted import BoostedForest
from app.core.id3.boosting import CAUTIOUS_TREES, Booster, boost_cautiously, usual_settings
from app.core.id3.category_rates import CategoryRates
from app.core.id3.coding import Coding
from app.core.id3.records import CodedSample
from app.core.id3.settings import ForestSettings
from app.core.id3.tree import Node, Tree
from app.core.id3.tuning import fold_of
from app.core.learner import Params, Progress, Sample

# Trees of this size gain next to nothing from more records than these, which are a fair sample.
MAX_RECORDS = 250_000
# The bold trees learn sharp interactions, and overfit where there are none.
MAX_BOLD_TREES, BOLD_RATE = 200, 0.25
TREES_PER_CHECK, PATIENCE = 10, 2
# The importances are measured on this many records.
RECORDS_MEASURED = 200


def boost(sample: Sample, params: Params, progress: Progress) -> BoostedForest:
    if len(sample.labels) > MAX_RECORDS:
        sample = sample.take(range(MAX_RECORDS))
    usual = usual_settings(len(sample.features), trees=CAUTIOUS_TREES + MAX_BOLD_TREES)
    bold = replace(usual, **params)
    coded = CodedSample(sample, bold.bands, pool_rare=True, narrow=True)
    booster, trees = boost_cautiously(coded, bold, lambda share: progress(0.3 * share))
    if "trees" not in params:
        useful = _useful_bold_trees(booster, bold, lambda share: progress(0.3 + 0.35 * share))
        bold = replace(bold, trees=len(trees) + useful)
    while len(trees) < bold.trees:
        trees.append(booster.add_tree(bold, BOLD_RATE))
        progress(0.65 + 0.35 * len(trees) / bold.trees)
    model = _model(asdict(bold), booster, coded.codings, trees)
    model.shares = _importances(model, sample)
    rates = CategoryRates(booster.records)
    model.safe_cells = [
        cell for (feature, name), cell in model.summer.categories.items() if rates.are_safe(feature, [name])
    ]
    progress(1.0)
    return model


def _useful_bold_trees(booster: Booster, settings: ForestSettings, progress: Progress) -> int:
    """Early stopping. The model so far has seen the held-out records, which errs towards stopping sooner."""
    held, kept = fold_of(booster.records, 0, folds=4)
    trial = booster.trial(kept)
    losses = [trial.log_loss(held)]
    best = 0
    while len(losses) <= min(best + PATIENCE, MAX_BOLD_TREES // TREES_PER_CHECK):
        for _ in range(TREES_PER_CHECK):
            trial.add_tree(settings, BOLD_RATE)
        losses.append(trial.log_loss(held))
        best = losses.index(min(losses))
        progress((len(losses) - 1) * TREES_PER_CHECK / MAX_BOLD_TREES)
        if not best:
            break
    return best * TREES_PER_CHECK


def _model(params: Params, booster: Booster, codings: Sequence[Coding], grown: list[Tree]) -> BoostedForest:
    base, trees = booster.base, []
    for tree in map(Tree.without_idle_splits, grown):
        if tree.nodes[0].split:
            # The counts are those of a random draw, and would only mislead.
            trees.append(
                Tree([Node((), (), node.split, node.children, step=node.step) for node in tree.nodes])
            )
        else:
            base += tree.nodes[0].step
    tested = {split.feature for tree in trees for _, _, split in tree.forks()}
    effects = [
        _by_value(coding, by_code)
        for coding, by_code in zip(codings, booster.effects, strict=True)
        if coding.feature in tested or any(by_code)
    ]
    return BoostedForest(params, base, effects, trees)


def _by_value(coding: Coding, by_code: Sequence[int]) -> ValueMap:
    """What training never saw gets the average effect, which is zero."""
    known = {None: 0} | {
        value: by_code[code]
        for code, values in enumerate(coding.apart, coding.ordered)
        if code != coding.unseen
        for value in values
    }
    if coding.ordered:
        return ValueMap(coding.feature, known, list(coding.edges), list(by_code[: coding.ordered]))
    return ValueMap(coding.feature, known, None, [0 if coding.unseen is None else by_code[coding.unseen]])


def _importances(model: BoostedForest, sample: Sample) -> list[float]:
    """Each feature's share of how far the log-odds move when a record takes another's value of it."""
    summer = model.summer
    moves = [0] * len(sample.features)
    for position in summer.positions:
        moves[position] = 1  # It may matter only to records that are not among these.
    for cells, others in pairwise(map(summer.cells, islice(sample.rows(), RECORDS_MEASURED))):
        own = summer.log_odds(cells)
        changed = summer.with_changes(cells, [(place, [cell]) for place, cell in enumerate(others)])
        for position, log_odds in zip(summer.positions, changed, strict=True):
            moves[position] += abs(log_odds - own)
    return [move / (sum(moves) or 1) for move in moves]
