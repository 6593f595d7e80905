"""A tree in other engines' languages, giving the probabilities that it gives here."""

from app.core.export.pmml import to_pmml
from app.core.export.sql import to_sql

__all__ = ["to_pmml", "to_sql"]
