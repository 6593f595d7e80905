"""Measures of a model. A measure that the data leaves undefined is None."""

from app.core.evaluation.calibration import CalibrationBand, brier, calibration
from app.core.evaluation.confusion import Confusion, confusion, most_probable
from app.core.evaluation.ranking import Interval, RocPoint, auc, auc_interval, gini, ks, roc
from app.core.evaluation.stability import PsiStatus, psi, psi_status
from app.core.evaluation.tallies import Tally, bands, merged, pooled, share, tally, totals

__all__ = [
    "CalibrationBand",
    "Confusion",
    "Interval",
    "PsiStatus",
    "RocPoint",
    "Tally",
    "auc",
    "auc_interval",
    "bands",
    "brier",
    "calibration",
    "confusion",
    "gini",
    "ks",
    "merged",
    "most_probable",
    "pooled",
    "psi",
    "psi_status",
    "roc",
    "share",
    "tally",
    "totals",
]
