"""A scorecard as a SQL sum of CASE expressions, and as a PMML Scorecard."""

from app.core.export.context import Dialect, ExportContext, spellings
from app.core.export.pmml import NUMBER, TEXT, Pmml
from app.core.export.pmml_expressions import apply
from app.core.export.sql import Sql
from app.core.export.xml import tag
from app.core.impacts import MAX_REASONS
from app.core.scorecard import Scorecard
from app.core.scorecard.bands import Band, Characteristic
from app.core.scorecard.model import ROUNDING_NUDGE
from app.core.scorecard.points_table import rescaled, rescaled_base, score_limits

# SQLite nests an expression 1,000 deep at most, and each + is one level.
TERMS_PER_BRACKET = 100


def to_sql(model: Scorecard, context: ExportContext) -> str:
    """One expression: the probability of bad, or the score."""
    scale, dialect = context.scale, Sql(*_signature(model), context.derived)
    terms = [str(rescaled_base(model.base_points, scale))]
    for position, each in _in_use(model):
        tested, rest = _tests(position, each, dialect)
        whens = [f"      WHEN {test} THEN {rescaled(band.points, scale)}\n" for test, band in tested]
        terms.append(f"CASE\n{''.join(whens)}      ELSE {rescaled(rest.points, scale)} END")
    starts = range(0, len(terms), TERMS_PER_BRACKET)
    total = " + ".join("(" + "\n    + ".join(terms[at : at + TERMS_PER_BRACKET]) + ")" for at in starts)
    points = f"CAST({total} AS DOUBLE PRECISION)"
    if context.output == "score":
        low, high = score_limits(scale)
        result = (
            f"(SELECT CASE WHEN points < {low} THEN {low} WHEN points > {high} THEN {high}\n"
            f"    ELSE CAST(ROUND(points + {ROUNDING_NUDGE!r}) AS INTEGER) END\n"
            f"    FROM (SELECT {points} AS points) AS scorecard)"
        )
    else:
        result = f"1 / (1 + EXP(({points} - ({scale.offset!r})) / {scale.factor!r}))"
    return f"CASE\n{dialect.table_check()}  ELSE {result}\nEND\n"


def to_pmml(model: Scorecard, context: ExportContext) -> str:
    """Gives the sum of the `points`, the `score`, `probability_bad`, and the features that lost the most."""
    scale, dialect = context.scale, Pmml(*_signature(model), context.derived)
    characteristics = []
    for position, each in _in_use(model):
        tested, rest = _tests(position, each, dialect)
        attributes = [
            tag("Attribute", test, partialScore=rescaled(band.points, scale))
            for test, band in [*tested, (tag("True"), rest)]
        ]
        best = rescaled(each.best_points, scale)
        characteristics.append(
            tag("Characteristic", *attributes, name=each.name, reasonCode=each.name, baselineScore=best)
        )
    # PMML needs one characteristic, even if no feature earns points.
    nothing = tag(
        "Characteristic", tag("Attribute", tag("True"), partialScore=0), reasonCode="none", baselineScore=0
    )
    return dialect.document(
        "Scorecard",
        (),
        _outputs(context, dialect),
        [tag("Characteristics", *characteristics or [nothing])],
        functionName="regression",
        initialScore=rescaled_base(model.base_points, scale),
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsBelow",
        baselineMethod="max",
    )


def _outputs(context: ExportContext, dialect: Pmml) -> list[str]:
    scale, name = context.scale, dialect.unused("points")
    points, (low, high) = tag("FieldRef", field=name), score_limits(scale)
    odds_of_good = apply("exp", apply("/", apply("-", points, scale.offset), scale.factor))
    formulas = {
        "score": apply(
            "min", high, apply("max", low, apply("floor", apply("+", points, 0.5 + ROUNDING_NUDGE)))
        ),
        "probability_bad": apply("/", 1, apply("+", 1, odds_of_good)),
    }
    return [
        tag("OutputField", name=name, **NUMBER, feature="predictedValue"),
        *(
            tag("OutputField", formula, name=dialect.unused(output), **NUMBER, feature="transformedValue")
            for output, formula in formulas.items()
        ),
        *(
            tag("OutputField", name=dialect.unused(f"reason_{rank}"), **TEXT, feature="reasonCode", rank=rank)
            for rank in range(1, MAX_REASONS + 1)
        ),
    ]


def _signature(model: Scorecard) -> tuple[list[str], list[bool]]:
    return [each.name for each in model.characteristics], [each.is_number for each in model.characteristics]


def _in_use(model: Scorecard) -> list[tuple[int, Characteristic]]:
    return [(position, each) for position, each in enumerate(model.characteristics) if each.matters]


def _tests(position: int, each: Characteristic, dialect: Dialect) -> tuple[list[tuple[str, Band]], Band]:
    """Tests to try in order, each with its band, and the band of a value that passes none."""
    *bands, blank = each.bands
    ranges = [band for band in bands if band.kind == "range"]
    tested = [
        (dialect.blank(position), blank),
        *((dialect.among(position, spellings(band.values)), band) for band in bands if band.values),
        *(
            (dialect.compare(position, band.up_to, above=False), band)
            for band in ranges
            if band.up_to is not None
        ),
    ]
    return tested, (ranges or bands)[-1]
