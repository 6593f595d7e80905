"""One tree's fit, banding included, against scikit-learn's at the same leaf size."""

from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from app.core import id3
from app.core.learner import Sample
from benchmarks.loan_sample import loan_sample
from benchmarks.measure import Comparison, compare, markdown, timed

SIZES = (30_000, 100_000, 1_000_000)
MIN_LEAF = 50
# With every tuned setting given, and no limit but the leaf size, both sides grow one full tree.
PARAMS = {"min_leaf": MIN_LEAF, "max_leaves": None, "shrinkage": 100, "guide_trees": 0}


def run(sizes: tuple[int, ...] = SIZES) -> list[Comparison]:
    return [_compare(size) for size in sizes]


def _compare(size: int) -> Comparison:
    sample = loan_sample(size)
    peer = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=MIN_LEAF, random_state=0)
    return compare(
        f"Core tree fit, {size:,} records",
        "scikit-learn",
        timed(partial(id3.fit, sample, "auto", PARAMS, lambda share: None)),
        timed(partial(peer.fit, _matrix(sample), np.array(sample.labels))),
        rounds=5 if size <= 100_000 else 3,
    )


def _matrix(sample: Sample) -> np.ndarray:
    """The peer at its quickest: category codes, not one-hot columns, prepared off the clock."""
    columns = [
        np.unique(column.values, return_inverse=True)[1] if column.type == "category" else column.values
        for column in sample.features
    ]
    return np.array(columns, dtype=np.float32).T


if __name__ == "__main__":
    print(markdown(run()))
