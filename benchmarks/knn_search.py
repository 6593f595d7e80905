"""The core's neighbour search against scikit-learn and FAISS, on the synthetic loan book, on one thread."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import faiss
import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from app.core import knn
from app.core.coding import by_rank, by_value
from app.core.learner import Sample
from app.core.table import Column, Value
from benchmarks.loan_sample import loan_sample
from benchmarks.measure import Comparison, Cost, compare, markdown, timed

SIZES = (100_000, 1_000_000)
K = 15
QUERIES = 500
# scikit-learn takes milliseconds for a single query, so it gets fewer of them.
PEER_SINGLE_QUERIES = 10
OVERLAP_BANDS = 5

Contender = Callable[[], Cost]


def run(sizes: Sequence[int] = SIZES) -> list[Comparison]:
    comparisons: list[Comparison] = []
    with threadpool_limits(1):
        for size in sizes:
            book = loan_sample(size + QUERIES)
            comparisons += _overlap(book, size)
            comparisons += _learned(book, size)
    return comparisons


def _overlap(book: Sample, size: int) -> Iterator[Comparison]:
    codes = np.column_stack([_codes(column, book) for column in book.features])
    features = [
        Column(column.name, "category", list(map(chr, own)))
        for column, own in zip(book.features, (codes.T + ord("A")).tolist(), strict=True)
    ]
    banded = Sample(features, book.labels, book.classes, book.ids, book.credit)
    model = knn.fit(banded.take(range(size)), "textbook", {"k": K}, lambda _: None)
    single, batch = _ours(model, banded, size)
    # Euclidean distance between one-hot rows ranks as overlap does, and lets scikit-learn use BLAS.
    one_hot = OneHotEncoder(sparse_output=False, dtype=np.uint8).fit_transform(codes)
    encodings = [("hamming", codes.astype(np.float64)), ("euclidean", one_hot.astype(np.float32))]
    work = f"k-NN, overlap, {size:,} records"
    yield from _against_scikit_learn(work, single, batch, encodings, book.labels[:size])

    bits = np.packbits(one_hot, axis=1)
    bits = np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8)))  # FAISS is quickest on whole 64-bit words
    index = faiss.IndexBinaryFlat(bits.shape[1] * 8)
    index.add(bits[:size])
    theirs = timed(lambda: index.search(bits[size:], K), QUERIES)
    yield compare(f"{work}, one query", "FAISS binary, batch", single, theirs)


def _learned(book: Sample, size: int) -> Iterator[Comparison]:
    model = knn.fit(book.take(range(size)), "auto", {}, lambda _: None)
    numbers = np.array([c.values for c in book.features if c.type == "number"], dtype=np.float32).T
    categories = np.column_stack([_codes(c, book) for c in book.features if c.type != "number"])
    one_hot = OneHotEncoder(sparse_output=False, dtype=np.float32).fit_transform(categories)
    matrix = np.hstack([np.nan_to_num(StandardScaler().fit_transform(numbers)), one_hot])
    work = f"k-NN, learned metric, {size:,} records"
    yield from _against_scikit_learn(
        work, *_ours(model, book, size), [("euclidean", matrix)], book.labels[:size]
    )


def _ours(model: knn.Neighbours, book: Sample, size: int) -> tuple[Contender, Contender]:
    columns: list[Sequence[Value]] = [column.values[size:] for column in book.features]
    rows = list(zip(*columns, strict=True))
    model.estimate_all(rows)  # A model in service has its planes ready.
    return (
        timed(lambda: [model.estimate(row) for row in rows], QUERIES),
        timed(lambda: model.estimate_all(rows), QUERIES),
    )


def _against_scikit_learn(
    work: str,
    single: Contender,
    batch: Contender,
    encodings: Sequence[tuple[str, np.ndarray]],
    labels: Sequence[int],
) -> Iterator[Comparison]:
    """Each comparison is with the encoding on which scikit-learn is quickest at that work."""
    size = len(labels)
    peers = [
        (KNeighborsClassifier(K, algorithm="brute", metric=metric).fit(matrix[:size], labels), matrix[size:])
        for metric, matrix in encodings
    ]
    for name, ours, count, step in (("one query", single, PEER_SINGLE_QUERIES, 1), ("batch", batch, 50, 50)):
        trials = [timed(partial(_predict, peer, queries[:count], step))() for peer, queries in peers]
        peer, queries = peers[min(range(len(peers)), key=lambda at: trials[at].seconds)]
        if step > 1:
            count = step = QUERIES
        theirs = timed(partial(_predict, peer, queries[:count], step), count)
        yield compare(f"{work}, {name}", f"scikit-learn, {name}", ours, theirs)


def _predict(peer: KNeighborsClassifier, queries: np.ndarray, step: int) -> None:
    for start in range(0, len(queries), step):
        peer.predict_proba(queries[start : start + step])


def _codes(column: Column, book: Sample) -> np.ndarray:
    if column.type == "number":
        coder = by_rank(column.values, (), OVERLAP_BANDS)
    else:
        coder = by_value(column.values, book.ids, rare_below=1)
    return np.array(coder.code_all(column.values), dtype=np.uint8)


if __name__ == "__main__":
    print(markdown(run()))
