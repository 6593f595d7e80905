"""The words in which a reason is given."""

import re

from app.core.decision.policy import Policy, ReasonWording
from app.core.table import ColumnType

# Between words: punctuation, or the step up to a capital in `loanAmount` and `FICOScore`.
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

_SHORT_FORMS = {
    "acct": "account",
    "addr": "address",
    "amnt": "amount",
    "amt": "amount",
    "avg": "average",
    "bal": "balance",
    "delinq": "delinquencies",
    "derog": "derogatory reports",
    "dti": "debt-to-income ratio",
    "emp": "employment",
    "inq": "inquiries",
    "ltv": "loan-to-value ratio",
    "mths": "months",
    "pct": "percentage",
    "pymnt": "payment",
    "revol": "revolving",
    "util": "utilisation",
    "yrs": "years",
}


def name_words(name: str) -> list[str]:
    """The words of a column's name, in lower case."""
    return [word.lower() for word in _WORD_BREAK.split(name) if word]


def wording(feature: str, kind: ColumnType, blank: bool, policy: Policy | None = None) -> ReasonWording:
    """The lender's wording if the policy has one, otherwise a sentence made from the feature's name."""
    if policy and feature in policy.reasons:
        return policy.reasons[feature]
    subject = " ".join(_SHORT_FORMS.get(word, word) for word in name_words(feature)) or feature
    if blank:
        text = f"No information was available on {subject}."
    elif kind == "number":
        text = f"The figure for {subject} compares unfavourably with that of approved applicants."
    else:
        text = f"The information on {subject} points to a higher risk than that of approved applicants."
    return ReasonWording(feature if feature.strip() else "unnamed", text)
