"""Many trees, all from the grower in `app.core.id3`.

A credit model under `auto` is boosted: it starts from the scorecard's additive model, and each small tree
corrects what is still wrong (`boosting`, `boosted`). Any other forest is bagged: it is the mean of trees
that each grew on a random part of the records and the features (`bagging`, `bagged`).
"""

from app.core.forest.fitting import Forest, check_params, fit, load
from app.core.id3.settings import ForestParams as Params

__all__ = ["Forest", "Params", "check_params", "fit", "load"]
