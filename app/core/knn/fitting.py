"""From a sample and settings to a model."""

from app.core.knn.codes import Codes
from app.core.knn.learned import risk_metric
from app.core.knn.metrics import make_coder, plain_metric
from app.core.knn.model import Neighbours
from app.core.knn.params import check_params, invalid
from app.core.knn.risk_score import fit_score
from app.core.knn.search import Records
from app.core.learner import RARE_BELOW, Params, Preset, Progress, Sample


def fit(sample: Sample, preset: Preset, params: Params, progress: Progress) -> Neighbours:
    check_params(params)
    count = len(sample.ids)
    if sample.monotone:
        raise invalid("k-NN cannot guarantee that a feature is monotone. Use id3 or forest, or leave it out.")
    numbers = any(column.type == "number" for column in sample.features)
    settings = {"k": 3, "metric": "gower" if numbers else "overlap"}
    if preset == "auto":
        settings = {
            "k": round(count**0.5),
            "metric": "learned" if sample.classes == 2 else "gower",
            "smoothing": 10,
        }
    settings |= params
    if settings["k"] > count:
        raise invalid(f"k is {settings['k']}, but there are only {count} records. Choose a smaller k.")
    rare_below = RARE_BELOW if preset == "auto" else 1
    coders = [make_coder(sample, at, settings["metric"], rare_below) for at in range(len(sample.features))]
    columns = [Codes.pack(c.code_all(f.values)) for c, f in zip(coders, sample.features, strict=True)]
    if settings["metric"] == "learned":
        codes = [column.unpack() for column in columns]
        score = fit_score(coders, codes, sample.labels)
        scores = score.score_all(codes, count)
        metric = risk_metric(coders, score, sorted(scores), 1)
        columns.append(Codes.pack(list(map(metric.axis.level, scores))))
    else:
        metric = plain_metric(coders, settings["metric"])
    progress(1.0)
    blocks = [Records(sample.ids, Codes.pack(sample.labels), columns)]
    return Neighbours(settings, coders, metric, blocks, sample.classes, sample.credit)
