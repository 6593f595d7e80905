"""The mean of many trees, each grown on a random part of the records and the features."""

from app.core.forest.fitting import check_params, fit
from app.core.forest.model import Forest, load

__all__ = ["Forest", "check_params", "fit", "load"]
