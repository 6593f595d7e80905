"""k nearest neighbours: an applicant is judged by the outcomes of the most similar past records.

1. Store the training records, each value as a small code (`fitting.fit`).
2. Measure the distance from the applicant to every record: a sum of one term for each feature
   (`metrics.plain_metric` or `learned.LearnedEffects.metric`, added up by `search.SearchBlock.measure`).
3. Take the k nearest, and every record tied with the last of them (`search.Index.nearest`).
4. Let them vote. A class's probability is its share of the votes (`voting.Vote.probabilities`).

The search is exact. The presets and metrics are settings of it.

>>> from app.core.learner import Sample
>>> from app.core.table import Column
>>> debt = Column("debt", "category", ["high", "high", "low", "low"])
>>> income = Column("income", "category", ["low", "high", "low", "high"])
>>> sample = Sample([debt, income], [1, 1, 0, 0], classes=2, ids=["A", "B", "C", "D"], credit=True)
>>> model = fit(sample, "textbook", {"k": 3}, lambda done: None)
>>> model.neighbours(["high", "low"], limit=5)  # id, distance, class
[('A', 0.0, 1), ('B', 1.0, 1), ('C', 1.0, 0)]
>>> [round(share, 2) for share in model.estimate(["high", "low"]).probabilities]
[0.33, 0.67]
"""

from app.core.knn.fitting import fit
from app.core.knn.model import Neighbours, load
from app.core.knn.params import Params, check_params

__all__ = ["Neighbours", "Params", "check_params", "fit", "load"]
