"""From a sample and settings to a model."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from app.core.coding import Coder
from app.core.knn import tuning
from app.core.knn.codes import Codes
from app.core.knn.learned import LearnedEffects
from app.core.knn.metrics import MAX_RECORDS_LEARNED_FROM, Metric, make_coder, plain_metric
from app.core.knn.model import Neighbours
from app.core.knn.params import check_params, invalid
from app.core.knn.search import CodedRecords
from app.core.learner import RARE_BELOW, Params, Preset, Progress, Sample
from app.core.risk_score import CodedFeature

TEXTBOOK_K = 3
# Without risk blocks every block is searched. At this size a search's planes stay in the processor's cache.
RECORDS_PER_PLAIN_BLOCK = 2**18


def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> Neighbours:
    settings = _settings(sample, preset, params)
    coders, columns = [], []
    for position, column in enumerate(sample.features):
        coder = make_coder(sample, position, settings["metric"], RARE_BELOW if preset == "auto" else 1)
        coders.append(coder)
        columns.append(Codes.pack(coder.code_all(column.values)))
        progress(0.3 * len(coders) / len(sample.features))
    records = CodedRecords(sample.ids, Codes.pack(sample.labels), columns)
    head = records.take(range(min(len(sample.ids), MAX_RECORDS_LEARNED_FROM)))
    build = partial(_build, sample, coders, _metric_maker(settings["metric"], coders, head, sample))
    progress(0.5)
    if preset == "auto":
        settings = _tuned(settings, head, build, lambda done: progress(0.5 + 0.4 * done))
    model = build(settings, records)
    progress(1.0)
    return model


def _settings(sample: Sample, preset: Preset, params: Params) -> Params:
    """The preset's settings under the given ones. What is still missing under `auto` will be tuned."""
    check_params(params)
    settings: Params = {"metric": "learned", **params}
    if preset == "textbook":
        if sample.monotone:
            raise invalid("Textbook k-NN takes no monotone directions. Drop them, or use the auto preset.")
        has_numbers = any(column.type == "number" for column in sample.features)
        settings = {"k": TEXTBOOK_K, "metric": "gower" if has_numbers else "overlap", **params}
        check_params(settings)
    if settings.get("k", 1) > len(sample.ids):
        raise invalid(
            f"k is {settings.get('k', 1)}, but there are only {len(sample.ids)} records to train on. "
            "Choose a smaller k, or add records."
        )
    return settings


def _metric_maker(
    name: str, coders: Sequence[Coder], head: CodedRecords, sample: Sample
) -> Callable[[float, int], Metric]:
    """The metric for a risk weight and a number of records."""
    if name != "learned":
        return lambda _weight, _records: plain_metric(coders, name)
    features = [
        CodedFeature.of(column.name, coder, codes, sample.monotone)
        for column, coder, codes in zip(sample.features, coders, head.unpack(), strict=True)
    ]
    return LearnedEffects(features, head.labels.unpack(), sample.classes).metric


def _tuned(
    given: Params, head: CodedRecords, build: Callable[[Params, CodedRecords], Neighbours], progress: Progress
) -> Params:
    variants = [given]
    if given["metric"] == "learned" and "risk_weight" not in given:
        variants = [{**given, "risk_weight": weight} for weight in tuning.RISK_WEIGHTS]
    elif given.keys() >= {"k", "weighting", "smoothing"}:
        return given
    trials: list[tuning.Trial] = []
    for done, variant in enumerate(variants, 1):
        model = build({"k": 1, **variant}, head)
        trials += tuning.try_votes(model, head.unpack(), head.labels.unpack(), variant)
        progress(done / len(variants))
    return tuning.choose(trials)


def _build(
    sample: Sample,
    coders: Sequence[Coder],
    make_metric: Callable[[float, int], Metric],
    settings: Params,
    records: CodedRecords,
) -> Neighbours:
    metric = make_metric(settings.get("risk_weight", 1.0), len(records.ids))
    directions = [sample.monotone.get(column.name) for column in sample.features]
    blocks = _blocks(metric, records)
    return Neighbours(settings, coders, metric, blocks, sample.classes, sample.credit, directions)


def _blocks(metric: Metric, records: CodedRecords) -> list[CodedRecords]:
    count = len(records.ids)
    if axis := metric.axis:
        scores = axis.score.score_all(records.unpack())
        levels = Codes.pack(list(map(axis.level, scores)))
        records = records._replace(columns=[*records.columns, levels])
        if axis.cuts:
            homes: list[list[int]] = [[] for _ in range(len(axis.cuts) + 1)]
            for position, score in enumerate(scores):
                homes[bisect_right(axis.cuts, score)].append(position)
            return [records.take(positions) for positions in homes]
    blocks = -(-count // RECORDS_PER_PLAIN_BLOCK)
    ends = [count * block // blocks for block in range(blocks + 1)]
    return [records.take(range(start, stop)) for start, stop in pairwise(ends)]
