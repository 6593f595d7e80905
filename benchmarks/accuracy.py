"""Accuracy, reasons and leak detection on public credit data: `python -m benchmarks.accuracy`."""

import argparse
import os
import random
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from statistics import fmean

from app.core import evaluation
from app.core.algorithms import ALGORITHMS, Algorithm
from app.core.learner import BAD
from app.core.table import Column, Row, Table
from app.core.training import Trained, TrainingSpec, train
from app.core.values import as_text
from app.errors import InvalidError
from app.importing import Limits, ReadOptions, read_dataset

# Each file's target and bad label.
DATA_SETS = {
    "german_credit": ("class", "bad"),
    "credit_approval": ("A16", "-"),
    "credit_data": ("Status", "bad"),
    "hmeq": ("BAD", "1"),
    "lending_club_modeldata": ("Class", "bad"),
    "taiwan_default": ("default_payment_next_month", "1"),
}
LEAKY_SET = "lending_club_wide"
LEAKY_SPEC = TrainingSpec("loan_status", bad_labels=["Charged Off"], good_labels=["Fully Paid"])
FOLDS = 5
MAX_DECLINES_TRIED = 200
MAX_ROUNDS = 5


@dataclass(frozen=True)
class Result:
    test_auc: float
    reported_auc: float
    brier: float
    referred: float
    reasons_help: float
    top_reason_drop: float
    other_feature_drop: float


def load(folder: Path, name: str) -> Table:
    with (folder / f"{name}.csv").open("rb") as file, read_dataset(file, ReadOptions(), Limits()) as dataset:
        (rows,) = dataset.chunks(dataset.rows)
    by_column = zip(dataset.columns, zip(*rows, strict=True), strict=True)
    columns = [Column(info.name, info.format.type, cells) for info, cells in by_column]
    return Table([str(number) for number in range(1, dataset.rows + 1)], columns)


def five_folds(table: Table, target: str, bad_label: str, algorithm: Algorithm, free: bool = False) -> Result:
    """With the features that the peers had: every column but the target and `ID`.

    Numbers keep the directions found in each fold's training records, unless they are all to be `free`.
    """
    features = [column.name for column in table.columns if column.name not in (target, "ID")]
    spec = TrainingSpec(
        target,
        bad_labels=[bad_label],
        algorithm=algorithm,
        features=features,
        monotone={"*": "free"} if free else {},
    )
    order = list(range(len(table.ids)))
    random.Random(0).shuffle(order)
    results = []
    for fold in range(FOLDS):
        tested = order[fold::FOLDS]
        trained = train(_rows(table, sorted(set(order) - set(tested))), spec)
        test = {column.name: column.values for column in _rows(table, tested).columns}
        is_bad = [as_text(value) == bad_label for value in test[target]]
        results.append(_test(trained, [test[column.name] for column in trained.sample.features], is_bad))
    return _mean(results)


def leak_rounds(table: Table, spec: TrainingSpec) -> tuple[list[list[str]], Trained]:
    """Train, ignoring the suspects of each refusal in turn, until there is a model."""
    rounds: list[list[str]] = []
    while True:
        spec = replace(spec, ignore=[name for names in rounds for name in names])
        try:
            return rounds, train(table, spec)
        except InvalidError as error:
            if error.code != "outcome_leak" or len(rounds) == MAX_ROUNDS:
                raise
            rounds.append(error.extra["suspects"])


def _rows(table: Table, positions: Sequence[int]) -> Table:
    columns = [replace(column, values=[column.values[at] for at in positions]) for column in table.columns]
    return Table([table.ids[at] for at in positions], columns, table.id_column)


def _test(trained: Trained, columns: Sequence[Row], is_bad: Sequence[bool]) -> Result:
    policy, validation = trained.suggested_policy, trained.validation
    assert policy is not None
    assert validation is not None
    rows = list(zip(*columns, strict=True))
    scores = [estimate.probabilities[BAD] for estimate in trained.learner.estimate_all(rows)]
    tallies = evaluation.tally(scores, is_bad)
    decisions = list(map(policy.decide, scores))
    declined = [row for row, decision in zip(rows, decisions, strict=True) if decision == "decline"]
    safest = [rows[at] for at in sorted(range(len(rows)), key=scores.__getitem__)[: len(rows) // 10]]
    return Result(
        evaluation.auc(tallies) or 0.0,
        validation.auc or 0.0,
        evaluation.brier(tallies) or 0.0,
        decisions.count("refer") / len(decisions),
        *_try_reasons(trained, declined[:MAX_DECLINES_TRIED], safest),
    )


def _try_reasons(trained: Trained, declined: Sequence[Row], safest: Sequence[Row]) -> list[float]:
    """Give each declined applicant some of the values of one from the safest tenth, and see the risk fall."""
    rng = random.Random(0)

    def drop(row: Row, donor: Row, features: Sequence[int]) -> float:
        changed = [donor[at] if at in features else value for at, value in enumerate(row)]
        before, after = (trained.learner.estimate(each).probabilities[BAD] for each in (row, changed))
        return before - after

    trials = []
    for row in declined:
        donor = rng.choice(safest)
        reasons = [feature for feature, _ in trained.learner.estimate(row, 0.0).impacts]
        other = rng.choice([feature for feature in range(len(row)) if feature not in reasons[:1]])
        trials.append(
            (drop(row, donor, reasons) > 0, drop(row, donor, reasons[:1]), drop(row, donor, [other]))
        )
    return [fmean(measure) for measure in zip(*trials, strict=True)] or [float("nan")] * 3


def _mean(results: Iterable[Result]) -> Result:
    measures = zip(*map(astuple, results), strict=True)
    # A fold that declines nobody has no figures for reasons.
    return Result(*(fmean([value for value in values if value == value] or values) for values in measures))


def _print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _print_header(title: str, *cells: str) -> None:
    print(f"\n### {title}\n")
    _print_row(*cells)
    print("|---" * len(cells) + "|")


def _print_result(name: str, result: Result) -> None:
    _print_row(
        name,
        f"{result.test_auc:.4f}",
        f"{result.reported_auc:.4f}",
        f"{result.brier:.4f}",
        f"{result.referred:.1%}",
        f"{result.reasons_help:.1%}",
        f"{result.top_reason_drop:.3f}",
        f"{result.other_feature_drop:.3f}",
    )


def _print_accuracy(folder: Path, names: Sequence[str], algorithm: Algorithm, free: bool) -> None:
    _print_header(
        f"{algorithm}, every number free" if free else algorithm,
        "Data",
        "Test AUC",
        "Reported AUC",
        "Brier",
        "Referred",
        "Reasons lower the risk",
        "Drop by top reason",
        "Drop by another feature",
    )
    results = []
    for name in names:
        results.append(five_folds(load(folder, name), *DATA_SETS[name], algorithm, free))
        _print_result(name, results[-1])
    _print_result("**Mean**", _mean(results))
    gap = fmean(abs(result.reported_auc - result.test_auc) for result in results)
    print(f"\nThe reported AUC is {gap:.4f} from the test AUC on average, and no set stopped on a leak.")


def _print_leaks(folder: Path, algorithms: Sequence[Algorithm]) -> None:
    _print_header(f"Leaks in {LEAKY_SET}", "Algorithm", "Suspects in each refusal", "AUC without them")
    table = load(folder, LEAKY_SET)
    for algorithm in algorithms:
        rounds, trained = leak_rounds(table, replace(LEAKY_SPEC, algorithm=algorithm))
        assert trained.validation
        _print_row(algorithm, ", ".join(str(len(names)) for names in rounds), f"{trained.validation.auc:.3f}")


def main() -> None:
    every_set = [*DATA_SETS, LEAKY_SET]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", nargs="+", choices=list(ALGORITHMS), default=list(ALGORITHMS))
    parser.add_argument("--data", nargs="+", choices=every_set, default=every_set)
    arguments = parser.parse_args()
    if not (folder := os.environ.get("LOANLEAF_TEST_DATA")):
        parser.error("set LOANLEAF_TEST_DATA to the folder that holds the public credit data")
    if names := [name for name in arguments.data if name in DATA_SETS]:
        for algorithm in arguments.algorithm:
            _print_accuracy(Path(folder), names, algorithm, free=False)
            if algorithm == "forest":
                _print_accuracy(Path(folder), names, algorithm, free=True)
    if LEAKY_SET in arguments.data:
        _print_leaks(Path(folder), arguments.algorithm)


if __name__ == "__main__":
    main()
