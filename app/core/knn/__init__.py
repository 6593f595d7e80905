"""k nearest neighbours: one exact search, of which the presets and metrics are settings."""

from app.core.knn.fitting import fit
from app.core.knn.model import Neighbours, load
from app.core.knn.params import Params, check_params

__all__ = ["Neighbours", "Params", "check_params", "fit", "load"]
