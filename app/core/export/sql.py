"""SQL that SQLite and Postgres both accept."""

from collections.abc import Mapping, Sequence
from typing import Literal

from app.core import expressions
from app.core.expressions import Expression
from app.core.expressions.sql import literals
from app.errors import InvalidError

# A derived field is written out wherever it is used, so a chain of them can grow without bound.
MAX_DERIVED_LENGTH = 100_000


class Sql:
    """A `Dialect` that notes which of the table's columns its tests have read."""

    def __init__(
        self, names: Sequence[str], numeric: Sequence[bool], derived: Mapping[str, Expression]
    ) -> None:
        self._names = names
        self._numeric = numeric
        self._derived = derived
        self._written: dict[str, str] = {}
        # Whether each column that was read is read as a number.
        self._columns: dict[str, bool] = {}

    def blank(self, feature: int) -> str:
        return f"{self._value(feature)} IS NULL"

    def among(self, feature: int, values: Sequence[float | str]) -> str:
        return f"{self._value(feature)} IN ({literals(values)})"

    def not_among(self, feature: int, values: Sequence[float | str]) -> str:
        value = self._value(feature)
        return f"{value} NOT IN ({literals(values)})" if values else f"{value} IS NOT NULL"

    def compare(self, feature: int, threshold: float, above: bool) -> str:
        return f"{self._value(feature)} {'>' if above else '<='} {threshold!r}"

    def join(self, operator: Literal["and", "or"], parts: Sequence[str]) -> str:
        return "(" + f" {operator.upper()} ".join(parts) + ")"

    def table_check(self) -> str:
        """A WHEN clause that never holds, and fails on a table that would be misread. Call it last.

        SQLite takes an unknown "name" for text, and compares text with numbers, where Postgres refuses both.
        It does refuse an unknown `name`. Postgres skips that part, because its comments nest.
        """
        if not self._columns:
            return "  WHEN 1 = 0 THEN NULL\n"
        if any("/*" in name or "*/" in name for name in self._columns):
            raise InvalidError(
                "not_exportable", "A column's name holds /* or */. Export as PMML, or rename it."
            )
        strict = {name: quoted(name, "`") for name in self._columns}
        types = ", ".join(f"TYPEOF({strict[name]})" for name, is_number in self._columns.items() if is_number)
        return (
            "  WHEN 1 = 0 /* Makes SQLite refuse a missing column, or text in place of a number. /* */\n"
            f"    AND 0 IN ({', '.join(strict.values())})\n"
            f"    OR CASE WHEN 'text' IN ({types})\n"
            "      THEN JSON_EXTRACT('0', 'A number column holds text. Use NULL for a blank.') END -- */\n"
            "  THEN NULL\n"
        )

    def _value(self, feature: int) -> str:
        field = self._field(self._names[feature], self._numeric[feature])
        return field if self._numeric[feature] else f"NULLIF(LOWER(TRIM(CAST({field} AS TEXT))), '')"

    def _field(self, name: str, is_number: bool) -> str:
        if name not in self._derived:
            self._columns[name] = is_number or self._columns.get(name, False)
            return quoted(name)
        if name not in self._written:
            expression = self._derived[name]
            sql = expressions.to_sql(
                expression, lambda each: self._field(each, expression.fields[each] == "number")
            )
            if len(sql) > MAX_DERIVED_LENGTH:
                detail = f"The derived field `{name}` is too long to write out in SQL. Export as PMML."
                raise InvalidError("not_exportable", detail)
            self._written[name] = sql
        return self._written[name]


def quoted(name: str, mark: str = '"') -> str:
    return mark + name.replace(mark, mark * 2) + mark
