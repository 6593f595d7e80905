"""A points scorecard: each feature is cut into a few bands, and each band's points add up to the score.

1. Fine classing: cut each number at round values into many bands (`classing.fine_coder`).
2. Fit an additive logistic model to them, keeping each number's direction (`risk_score.fit_score`).
3. Coarse classing: merge the bands and categories whose effects are alike (`classing.merge_alike`).
4. Scale each band's effect to whole points (`fitting.fit`).
5. Score by adding the points. The reasons are the features that lost the most (`Scorecard.estimate`).

>>> from app.core.learner import Sample
>>> from app.core.table import Column
>>> arrears = Column("arrears", "number", [0.0] * 150 + [2.0] * 50)
>>> labels = [0] * 140 + [1] * 10 + [0] * 25 + [1] * 25
>>> sample = Sample([arrears], labels, classes=2, ids=list(map(str, range(200))), credit=True)
>>> card = fit(sample, "auto", {}, lambda done: None)
>>> [(line.band, line.points) for line in card.explain([2.0], ["good", "bad"])["points"]]
[('base points', 541), ('over 0', -48)]
"""

from app.core.scorecard.fitting import fit
from app.core.scorecard.model import Scorecard, load
from app.core.scorecard.params import Params, check_params
from app.core.scorecard.points_table import PointsTable

__all__ = ["Params", "PointsTable", "Scorecard", "check_params", "fit", "load"]
