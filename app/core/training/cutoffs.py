"""Suggesting where to approve and decline, and showing what other cut-offs would do."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, product
from math import exp

from app.core.banding import between
from app.core.decision.policy import Decision, Policy
from app.core.evaluation import Tally, bands, totals
from app.core.learner import Preset
from app.core.training.results import Cutoff, DecisionOutcome, PolicySummary
from app.core.training.spec import TrainingSpec

DEFAULT_LOSS_RATIO = 5.0

# How far the refer band may reach from the cut-off in log-odds, widest first; 0.2 is about 6 points.
_REACHES = (0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01)
# Under a tenth, so that the share among new applicants stays within one.
_MAX_REFERRED = 0.08
_TABLE_ROWS = 20
_DECISIONS: tuple[Decision, ...] = ("approve", "refer", "decline")


def suggest_policy(
    spec: TrainingSpec,
    preset: Preset,
    bad_rate: float,
    scores: Sequence[float],
    own: Sequence[float],
    held_out: Sequence[float] | None,
) -> tuple[Policy, PolicySummary]:
    """`scores` are those to expect of new applicants, ascending. The refer band must also suit the
    model's scores for its `own` records, and the `held_out` ones, from which the summary's shares come.
    """
    rate = spec.target_approval_rate
    plain_vote = preset == "textbook" and spec.loss_ratio is None and rate is None
    loss_ratio = 1.0 if plain_vote else spec.loss_ratio or DEFAULT_LOSS_RATIO
    # A lender's own book did not lose money, so its losses are at most those at which it broke even.
    book_ratio = (1 - bad_rate) / bad_rate
    from_book = preset == "auto" and spec.loss_ratio is None and book_ratio < loss_ratio
    if from_book:
        loss_ratio = float(f"{book_ratio:.3g}")
    break_even = 1 / (1 + loss_ratio)
    populations = [scores, sorted(own), sorted(held_out or ())]
    if plain_vote:
        policy = Policy(0.5, 0.5)
        assumption = "The more probable outcome decides, as if a bad loan lost just what a good one gains."
    elif rate is None:
        policy = _with_refer_band(break_even, populations, reach_down=True)
        assumption = (
            f"A bad loan loses {loss_ratio:g} times what a good one gains, so lending breaks even "
            f"at a probability of bad of {break_even:.1%}."
        )
        if from_book:
            assumption = (
                f"With {bad_rate:.1%} of its loans bad, this book would have lost money if a bad loan lost "
                f"the usual {DEFAULT_LOSS_RATIO:g} times what a good one gains. So the cut-offs come from "
                f"the book: it breaks even at a ratio of {loss_ratio:g}, which approves those who are safer "
                "than its average loan. Set loss_ratio if you know yours."
            )
    else:
        policy = _with_refer_band(_cutoff_approving(rate, scores), populations, reach_down=False)
        assumption = (
            f"As near to {100 * rate:g}% of applicants as the scores allow are approved. Profit is counted "
            f"as if a bad loan loses {loss_ratio:g} times what a good one gains."
        )
    counts = Counter(map(policy.decide, held_out or scores))
    approve, refer, decline = (counts[decision] / counts.total() for decision in _DECISIONS)
    return policy, PolicySummary(assumption, loss_ratio, break_even, rate, approve, refer, decline)


def cutoff_table(tallies: Sequence[Tally], loss_ratio: float) -> list[Cutoff]:
    runs = bands(tallies, _TABLE_ROWS)
    limits = [_above(run[-1][0], following[0][0]) for run, following in pairwise(runs)]
    loans = sum(totals(tallies))
    rows = []
    goods = bads = 0
    for run, limit in zip(runs, [*limits, 1.0], strict=True):
        good, bad = totals([entry for entry in run if entry[0] < limit])
        goods += good
        bads += bad
        if good or bad:
            approved = goods + bads
            rows.append(Cutoff(limit, approved / loans, bads / approved, (goods - loss_ratio * bads) / loans))
    return rows


def decision_outcomes(tallies: Sequence[Tally], policy: Policy) -> list[DecisionOutcome]:
    return [
        DecisionOutcome(
            decision, *totals([entry for entry in tallies if policy.decide(entry[0]) == decision])
        )
        for decision in _DECISIONS
    ]


def _with_refer_band(cutoff: float, populations: Sequence[Sequence[float]], reach_down: bool) -> Policy:
    """A tree's leaf holds many applicants, so the band may have to stop short on one side."""
    lows = [min(_shifted(cutoff, -reach), cutoff) for reach in _REACHES if reach_down] + [cutoff]
    highs = [max(_shifted(cutoff, reach), cutoff) for reach in _REACHES] + [cutoff]

    def is_small_enough(band: tuple[float, float]) -> bool:
        return all(
            bisect_right(scores, band[1]) - bisect_left(scores, band[0]) <= _MAX_REFERRED * len(scores)
            for scores in populations
        )

    def width(band: tuple[float, float]) -> list[float]:
        return sorted([cutoff - band[0], band[1] - cutoff])

    return Policy(*max(filter(is_small_enough, product(lows, highs)), key=width, default=(cutoff, cutoff)))


def _shifted(probability: float, log_odds: float) -> float:
    raised = probability * exp(log_odds)
    return float(f"{raised / (raised + 1 - probability):.4g}")


def _cutoff_approving(rate: float, scores: Sequence[float]) -> float:
    limits = [*(_above(low, high) for low, high in pairwise(sorted(set(scores)))), 1.0]
    return min(limits, key=lambda limit: abs(bisect_left(scores, limit) - rate * len(scores)))


def _above(low: float, high: float) -> float:
    """A short cut-off that approves `low` and not `high`."""
    limit = between(low, high)
    return limit if limit > low else high
