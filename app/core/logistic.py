"""From log-odds to a probability, in a form that cannot overflow."""

from math import tanh


def logistic(log_odds: float) -> float:
    return 0.5 + tanh(log_odds / 2) / 2
