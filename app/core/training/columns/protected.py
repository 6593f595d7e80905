"""Recognising sex, marital status, age, race, religion and nationality, by a column's name or values."""

import re
from collections.abc import Collection

from app.core.column_names import name_words
from app.core.table import Column, Value

_PROTECTED_NAME = re.compile(
    r"\b(sex|sexe|sexo|gender\w*|geschlecht|(fe)?male|sexual|pregnan\w+"
    r"|marital\w*|marriage|(un)?married|divorced|widow(ed)?|(civil|family|relationship) stat(us|e)"
    r"|estado civil|familienstand"
    r"|dob|yob|birth(day|date|year|place)?|born|(date|year)ofbirth"
    r"|race|racial|ethnic\w*|hispanic|caste|skin colou?r|religio\w+|faith"
    r"|nationality|citizen\w*|foreigner|foreign (worker|national)|immigra\w+"
    r"|(national|country( of)?) origin|(native|origin) country)\b"
)
_PERSON = "applicant|borrower|client|cust|customer|person|holder|cardholder|owner|guarantor|cosigner|spouse"
_PERSONS_AGE = re.compile(rf"\b(({_PERSON})(s| s)? ?age|age of (the )?({_PERSON})|edad|alter)\b")
_AGE_NAME = re.compile(r"\bage(d|group|band|years)?\b")
# Things other than people that have an age.
_THING_NAME = re.compile(
    r"\b(account|acct|acc|loan|debt|credit|card|line|trade|tradeline|tl|cl|file|bureau|history|mortgage"
    r"|car|vehicle|auto|property|house|home|building|collateral|asset|equipment|business|company|firm"
    r"|address|phone|email|device|job|employment|relationship|invoice|arrears|oldest|newest)s?\b"
)
# What may stand beside `age` in a name that is a person's age whatever the values are.
_AGE_QUALIFIERS = re.compile(
    rf"\b({_PERSON}|in|years?|yrs|group|grp|band|range|bracket|bucket|bin|cat|category|class|over|under|\d+)\b"
)

# For each characteristic: the words that can only mean it, and those that count once one of these is seen.
_VALUE_WORDS = (
    ("male female man woman men women", ""),
    ("mr mrs ms miss", "dr"),
    ("married unmarried divorced widow widowed widower", "single separated partner cohabiting"),
    ("asian hispanic latino caucasian african", "white black native mixed indigenous"),
    ("christian muslim jewish hindu buddhist sikh catholic protestant atheist islam", ""),
    (
        "citizen foreigner american british chinese french german indian irish italian mexican nigerian "
        "pakistani polish romanian spanish turkish",
        "foreign",
    ),
)
_MAX_GROUPS = 250


def is_protected(column: Column, distinct: Collection[Value]) -> bool:
    """`distinct` holds the column's values, blank apart."""
    name = " ".join(name_words(re.sub(r"(\d+)", r" \1 ", column.name)))
    if _PROTECTED_NAME.search(name) or _PERSONS_AGE.search(name):
        return True
    name = name.partition(" at ")[0]  # `age_at_loan_start` is not the loan's age
    if _AGE_NAME.search(name) and not _THING_NAME.search(name):
        unexplained = _AGE_QUALIFIERS.sub("", _AGE_NAME.sub("", name)).strip()
        return not unexplained or are_adult_ages(distinct)
    return column.type == "category" and len(distinct) <= _MAX_GROUPS and _values_tell(distinct)


def are_adult_ages(distinct: Collection[Value]) -> bool:
    """Allows for a few stray values, such as 0 or 999 for unknown."""
    plausible = sum(isinstance(value, float) and 16 <= value <= 110 for value in distinct)
    return plausible >= 0.85 * len(distinct) > 0


def _values_tell(distinct: Collection[Value]) -> bool:
    values = [set(name_words(str(value))) for value in distinct]
    if {"m"} in values and {"f"} in values and len(values) <= 4:
        return True
    for certain, possible in _VALUE_WORDS:
        sure = set(certain.split())
        marks = sure | set(possible.split())
        marked = sum(bool(words & marks) for words in values)
        if marked >= max(2, len(values) / 3) and any(words & sure for words in values):
            return True
    return False
