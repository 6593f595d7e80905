"""Predicted classes against true ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from app.core.evaluation.tallies import share


@dataclass(frozen=True)
class Confusion:
    """`counts[true][predicted]` in the order of `labels`; `tied[true]` had no one most probable class."""

    labels: list[str]
    counts: list[list[int]]
    tied: list[int]

    @property
    def accuracy(self) -> float | None:
        """A tie is not a right answer."""
        right = sum(row[number] for number, row in enumerate(self.counts))
        return share(right, sum(map(sum, self.counts)) + sum(self.tied))


def most_probable(probabilities: Sequence[float]) -> int | None:
    """The class number, or None when the top classes tie."""
    top = max(probabilities)
    return probabilities.index(top) if probabilities.count(top) == 1 else None


def confusion(labels: Sequence[str], actual: Iterable[int], predicted: Iterable[int | None]) -> Confusion:
    pairs = Counter(zip(actual, predicted, strict=True))
    classes = range(len(labels))
    return Confusion(
        list(labels),
        [[pairs[true, guess] for guess in classes] for true in classes],
        [pairs[true, None] for true in classes],
    )
