"""A model in other engines' languages, giving the probabilities that it gives here."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from app.core.export import scorecard, tree
from app.core.export.context import ExportContext

Format = Literal["pmml", "sql"]

# By algorithm and format. Each takes a learner of its algorithm.
EXPORTERS: Mapping[str, Mapping[Format, Callable[[Any, ExportContext], str]]] = {
    "id3": {"pmml": tree.to_pmml, "sql": tree.to_sql},
    "scorecard": {"pmml": scorecard.to_pmml, "sql": scorecard.to_sql},
}

__all__ = ["EXPORTERS", "ExportContext", "Format"]
