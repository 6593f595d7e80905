"""SQL expressions as data: evaluated here, and written back as SQL for exports. `app.expressions` parses."""

from app.core.expressions.evaluation import evaluator
from app.core.expressions.flags import are_flags, read_flag
from app.core.expressions.sql import to_sql
from app.core.expressions.tree import Expression, ExpressionError, FieldType

__all__ = ["Expression", "ExpressionError", "FieldType", "are_flags", "evaluator", "read_flag", "to_sql"]
