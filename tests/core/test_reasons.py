import pytest

from app.core.decision.wording import default_wording
from app.core.serving.features import Feature
from app.core.values import ColumnFormat


def worded(name, direction, kind="number", **seen):
    return default_wording(Feature(name, ColumnFormat(kind), 0, (5, 5), direction=direction, **seen))


@pytest.mark.parametrize(
    ("name", "direction", "text"),
    [
        ("income", -1, "Income is too low."),
        ("loanAmount", 1, "Loan amount is too high."),
        ("savings", -1, "Savings are too low."),
        ("recent_enquiries", 1, "Too many recent enquiries."),
        ("enquiry_count", 1, "Too many enquiries."),
        ("num_late_payments", 1, "Too many late payments."),
        ("inq_last_6mths", 1, "Too many inquiries in the last 6 months."),
        ("years_at_address", -1, "Too few years at address."),
        ("mths_since_last_delinq", -1, "Too few months since the last delinquency."),
        ("term_months", 1, "Term in months is too long."),
        ("DTI", 1, "Debt-to-income ratio is too high."),
        ("DEBTINC", 1, "Debt-to-income ratio is too high."),
        ("loan_to_value", 1, "Loan-to-value ratio is too high."),
        ("A9", 1, "The figure for A9 is too high."),
        ("Einkünfte", -1, "The figure for einkünfte is too low."),
        ("%", 1, "The figure for % is too high."),
        ("education", 1, "The information on education points to a higher risk."),
        ("income", None, "The figure for income is in a range that carries a higher risk."),
    ],
)
def test_a_reason_says_what_is_wrong_in_plain_words(name, direction, text):
    assert worded(name, direction)[:2] == (name, text)


def test_a_category_and_a_flag_are_never_too_high():
    assert worded("income", None, "category").text == "The information on income points to a higher risk."
    assert worded("guarantor", -1, low=0.0, high=1.0).text == 'The record shows "no" for guarantor.'


def test_a_blank_and_a_code_are_not_called_bad_values():
    assert worded("bureau_score", -1)[2:] == (
        "No information was available on bureau score.",
        "No actual figure was on record for bureau score.",
    )


@pytest.mark.parametrize("name", ["", " ", "_", "n", "no of", "count", "12", "number of", "x" * 500])
def test_any_name_gets_a_code_and_a_sentence(name):
    code, text, *_ = worded(name, 1)
    assert code.strip()
    assert text.endswith(".")
