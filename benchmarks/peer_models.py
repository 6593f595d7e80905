"""The HTTP peer's models, as ONNX graphs over one row of numbers and category codes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node as node
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from app.demo import loan_book

MIN_LEAF, K, TREES, LEAVES, BANDS = 50, 15, 50, 256, 6


def save(algorithm: str, loans: list[loan_book.Loan], folder: Path) -> None:
    """Writes the counterpart of one of our algorithms, and how to encode an applicant for it."""
    frame = pd.DataFrame(loans)
    medians = frame[list(loan_book.NUMBERS)].median().to_dict()
    codes = {
        name: {value: at for at, value in enumerate(values)} for name, values in loan_book.CATEGORIES.items()
    }
    columns = [frame[name].fillna(median) for name, median in medians.items()]
    columns += [frame[name].map(code) for name, code in codes.items()]
    matrix = np.column_stack(columns).astype(np.float32)
    is_bad = (frame[loan_book.TARGET] == loan_book.BAD_LABEL).to_numpy(int)
    fit = {"id3": _tree, "scorecard": _scorecard, "knn": _neighbours, "forest": _forest}[algorithm]
    (folder / "model.onnx").write_bytes(fit(matrix, is_bad).SerializeToString())
    (folder / "encoding.json").write_text(json.dumps({"medians": medians, "codes": codes}))


def _tree(matrix: np.ndarray, is_bad: np.ndarray) -> ModelProto:
    tree = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=MIN_LEAF, random_state=0)
    return _converted(tree.fit(matrix, is_bad))


def _forest(matrix: np.ndarray, is_bad: np.ndarray) -> ModelProto:
    forest = RandomForestClassifier(TREES, max_leaf_nodes=LEAVES, random_state=0)
    return _converted(forest.fit(matrix, is_bad))


def _converted(model: ClassifierMixin) -> ModelProto:
    inputs = [("x", FloatTensorType([None, model.n_features_in_]))]
    return to_onnx(model, initial_types=inputs, options={"zipmap": False})


def _scorecard(matrix: np.ndarray, is_bad: np.ndarray) -> ModelProto:
    """A logistic regression on bands. One comparison finds every band, as a weight goes with each edge."""
    steps = []
    for place, column in enumerate(matrix.T):
        is_number = place < len(loan_book.NUMBERS)
        cuts = np.quantile(column, np.arange(1, BANDS) / BANDS) if is_number else np.arange(column.max())
        steps += [(place, edge) for edge in np.unique(cuts)]
    places, edges = map(np.array, zip(*steps, strict=True))
    fitted = LogisticRegression(max_iter=500).fit(matrix[:, places] > edges, is_bad)
    floats = {"edges": edges, "weights": fitted.coef_.T, "intercept": fitted.intercept_}
    nodes = [
        node("Gather", ["x", "places"], ["repeated"], axis=1),
        node("Greater", ["repeated", "edges"], ["above"]),
        node("Cast", ["above"], ["steps"], to=TensorProto.FLOAT),
        node("Gemm", ["steps", "weights", "intercept"], ["log_odds"]),
        node("Sigmoid", ["log_odds"], ["probability"]),
    ]
    return _graph(nodes, floats, {"places": places})


def _neighbours(matrix: np.ndarray, is_bad: np.ndarray) -> ModelProto:
    """Standardised numbers and one-hot categories, searched with one matrix product.

    The graph that skl2onnx makes of scikit-learn's k-NN loops over the records, and is far slower.
    """
    first = len(loan_book.NUMBERS)
    slots = [
        (first + at, code)
        for at, values in enumerate(loan_book.CATEGORIES.values())
        for code in range(len(values))
    ]
    places, codes = map(np.array, zip(*slots, strict=True))
    mean, scale = matrix[:, :first].mean(axis=0), matrix[:, :first].std(axis=0)
    records = np.hstack([(matrix[:, :first] - mean) / scale, matrix[:, places] == codes])
    floats = {
        "mean": mean,
        "scale": scale,
        "codes": codes,
        "records": 2 * records.T,
        "norms": -(records**2).sum(axis=1),
        "bad": is_bad,
    }
    whole = {"number_places": np.arange(first), "code_places": places, "k": np.array([K])}
    nodes = [
        node("Gather", ["x", "number_places"], ["numbers"], axis=1),
        node("Sub", ["numbers", "mean"], ["centred"]),
        node("Div", ["centred", "scale"], ["scaled"]),
        node("Gather", ["x", "code_places"], ["repeated"], axis=1),
        node("Equal", ["repeated", "codes"], ["matches"]),
        node("Cast", ["matches"], ["one_hot"], to=TensorProto.FLOAT),
        node("Concat", ["scaled", "one_hot"], ["query"], axis=1),
        node("Gemm", ["query", "records", "norms"], ["closeness"]),
        node("TopK", ["closeness", "k"], ["best", "nearest"], sorted=0),
        node("Gather", ["bad", "nearest"], ["votes"]),
        node("ReduceMean", ["votes"], ["probability"], axes=[1]),
    ]
    return _graph(nodes, floats, whole)


def _graph(nodes: list[NodeProto], floats: dict[str, np.ndarray], whole: dict[str, np.ndarray]) -> ModelProto:
    """From `x` to `probability`, with these constants."""
    constants = [
        numpy_helper.from_array(np.ascontiguousarray(value, np.float32), name)
        for name, value in floats.items()
    ]
    constants += [numpy_helper.from_array(value.astype(np.int64), name) for name, value in whole.items()]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, len(loan_book.FEATURES)])]
    outputs = [helper.make_tensor_value_info("probability", TensorProto.FLOAT, [None, 1])]
    graph = helper.make_graph(nodes, "model", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
