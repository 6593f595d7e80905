"""How a column's values are written."""

from dataclasses import dataclass

from app.core.table import ColumnType

# Missing among numbers and dates; among categories they are categories.
USUAL_MISSING = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "#na", "<na>", "null", "(null)", "\\n", "none", "nil", "missing", "unknown"}
    | {"(blank)", "?", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
)
# Programs write these for a blank in a file. Sent as one value, they are a failed calculation.
EXPORTED_MISSING = frozenset({"nan", "nat"})


class BadValueError(ValueError):
    """A cell cannot be read in its column's format. The message never repeats the value."""


@dataclass(frozen=True)
class ColumnFormat:
    """A column's type and spelling. `decimal` and `day_first` are None where nothing has shown them."""

    type: ColumnType
    unit: str | None = None
    decimal: str | None = "."
    day_first: bool | None = None
    missing: tuple[str, ...] = ()
    # The numbers have no unit and lie between -1 and 1, so 13.5% is 0.135 on their scale.
    fractions: bool = False
    # The numbers are percentages and nearly all pass 1, so a file of bare fractions is on another scale.
    above_one: bool = False
    # For a category of yes and no: its spellings of no and of yes, which the other spellings are read as.
    flag: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("missing", "flag"):  # JSON brings them back as lists
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def has_missing_codes(self) -> bool:
        """Whether a number, such as -999, may stand for a blank. Then no number can be taken as it is."""
        return any(map(str.isdigit, "".join(self.missing)))
