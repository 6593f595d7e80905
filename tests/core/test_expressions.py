import pytest
from pydantic import TypeAdapter

from app.core.expressions import Expression, are_flags, evaluator
from app.expressions import ExpressionError, parse

KNOWN = {
    "age": "number",
    "Net Income": "number",
    "limit": "number",
    "region": "category",
    "term": "category",
    "owner": "flag",
    "opened": "date",
}
ROW = [30.0, 2000.0, None, "Île  de France", "36", "Yes", "2024-03-01"]


def value_of(text, want="value"):
    expression = parse(text, KNOWN, want=want, allow_unknown=False)
    adapter = TypeAdapter(Expression)
    stored = adapter.validate_json(adapter.dump_json(expression))
    assert (stored, hash(stored)) == (expression, hash(expression))
    return evaluator(stored, {name: place for place, name in enumerate(KNOWN)})(ROW)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"net  income" / AGE * 3', 200),
        ("[Net Income] + `age`", 2030),
        ("7 / 2 + .5 - -1e1", 14),
        ("1 + age % 7 * 2", 5),
        ("age / 0", None),
        ("limit + 1", None),
        ("age * 1e308", None),
        ("EXP(1000)", None),
        ("SQRT(-age)", None),
        ("ROUND(2.5) + ROUND(-0.125, 2) + ROUND(1250, -2)", 1302.87),
        ("GREATEST(1, age, 2)", 30),
        ("LEAST(age, limit)", None),
        ("COALESCE(limit, NULLIF(age, 30), 5)", 5),
        ("CASE WHEN limit > 0 THEN 'Some' WHEN age > 18 THEN 'Adult' END", "Adult"),
        ("CASE term WHEN 12 THEN 1 WHEN 36 THEN 3 ELSE 0 END", 3),
        ("age > 18", "true"),
    ],
)
def test_values(text, expected):
    assert value_of(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("region = ' ÎLE DE france'", True),
        ("term IN (12, 36.0) AND term = '36.0' AND term <> '036'", True),
        ("owner AND owner = TRUE AND owner = 'yes' AND owner IS NOT FALSE", True),
        ("opened BETWEEN DATE '2024-01-01' AND '2024-12-31'", True),
        ("age NOT BETWEEN 18 AND 30", False),
        ("limit > 0 OR age > 18", True),
        ("limit > 0 AND age > 18", None),
        ("limit > 0 AND age < 18", False),
        ("NOT limit > 0", None),
        ("age NOT IN (1, limit)", None),
        ("limit IS NULL AND age IS NOT NULL", True),
    ],
)
def test_conditions(text, expected):
    assert value_of(text, "condition") is expected


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("AGE < 18 OR bureau / 2 < 300", {"age": "number", "bureau": "number"}),
        ("fraud OR NOT Fraud OR pep = TRUE", {"fraud": "flag", "pep": "flag"}),
        ("country NOT IN ('GB', 'IE')", {"country": "category"}),
        ("passport IS NULL", {"passport": "any"}),
        ("a IS NULL OR a = b OR b > 0", {"a": "number", "b": "number"}),
        ("born > '2008-01-01'", {"born": "date"}),
        ("region <> [work region]", {"region": "category", "work region": "category"}),
        ("order > 1 AND date IS NULL AND default", {"order": "number", "date": "any", "default": "flag"}),
    ],
)
def test_an_unknown_field_takes_the_type_of_its_use(text, fields):
    assert parse(text, KNOWN, want="condition", allow_unknown=True).fields == fields


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "is empty"),
        ("+", "cannot be read"),
        ("age > 1 AND end", "`end` at character 13"),
        ("age <", "`<` at character 5"),
        ("age < 18)", "`)` at character 9"),
        ("net income > 5", "double quotes"),
        ("age", "`age` at character 1 is a number, but a condition"),
        ("region", "is a category, but a condition"),
        ("age < 18 OR region + 1 > 2", "`region` at character 13 is a category, but a number"),
        ("age = 'old'", "`'old'` at character 7 is text"),
        ("region > 'a'", "only they have an order"),
        ("18 < age < 65", "only they have an order"),
        ("opened > '01/02/2024'", "Write a date like"),
        ("x > 1 AND x = 'a'", "is text, but a number"),
        ('region = "north"', "single quotes"),
        ("region = \N{LEFT SINGLE QUOTATION MARK}north\N{RIGHT SINGLE QUOTATION MARK}", "curly"),
        ("region = 'north", "never closed"),
        ("age = NULL", "IS NULL"),
        ("region = ''", "IS NULL"),
        ("age IN (1,000, 2,000)", "`000` at character 11"),
        ("age > 10k", "`k` at character 9"),
        ("age > 1e999", "too large"),
        ("age IN ()", "followed by a value"),
        ("age BETWEEN 18 65", "AND"),
        ("CASE WHEN age > 1 TRUE END", "THEN"),
        ("sqr(age) > 1", "Did you mean SQRT?"),
        ('"abs"(age) > 1', "not a known function"),
        ("abs(age, 1) > 1", "ABS takes 1"),
        ("round(age, age) > 1", "whole number of places"),
        ("age IN (SELECT 1)", "cannot hold a query"),
        ("age > 1; DROP TABLE models", "`;` at character 8"),
        ("age > 1 -- OR TRUE", "no comments"),
        ("age /* not */ > 1", "no comments"),
        ("t.age > 1", "dot"),
        ("age > :limit", "not allowed"),
        ("age > 1, age > 2", "`,`"),
        ("region = 'a\0'", "NUL"),
        pytest.param("age > 1 OR " * 400 + "TRUE", "longer than", id="long"),
        pytest.param("(" * 500 + "TRUE" + ")" * 500, "brackets", id="brackets"),
        pytest.param("- " * 100 + "1", "nested", id="deep"),
        pytest.param("1+" * 1900 + "1 > 0", "nested", id="long sum"),
        pytest.param("a>1 OR " * 500 + "TRUE", "terms", id="wide"),
        pytest.param("POWER(" * 15 + "age" + ", 2)" * 15 + " > 1", "too many functions", id="repeats"),
        pytest.param("NULLIF(" * 19 + "age" + ", 2)" * 19 + " > 1", "too many", id="nullif"),
        pytest.param("CASE " * 18 + "1" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 18, "terms", id="case"),
    ],
)
def test_a_fault_is_named_and_placed(text, said):
    with pytest.raises(ExpressionError) as caught:
        parse(text, KNOWN, want="condition", allow_unknown=True)
    assert said in caught.value.detail


def test_a_near_name_is_suggested():
    with pytest.raises(ExpressionError, match=r"`net_income` at character 7 .* mean `Net Income`"):
        parse("age / net_income", KNOWN, want="value", allow_unknown=False)


def test_a_column_of_yes_and_no_is_a_flag():
    assert are_flags(["Y", "n"])
    assert not are_flags(["yes", "maybe"])
