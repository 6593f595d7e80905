"""The mean of many trees, each grown on a random part of the records and the features."""

from app.core.forest.fitting import check_params, fit
from app.core.forest.model import Forest, load
from app.core.id3.settings import ForestSettings as Params

__all__ = ["Forest", "Params", "check_params", "fit", "load"]
