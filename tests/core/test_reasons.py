import pytest

from app.core.decision.policy import Policy, ReasonWording
from app.core.decision.wording import wording


@pytest.mark.parametrize(
    ("feature", "words"),
    [
        ("debt_ratio", "debt ratio"),
        ("loanAmount", "loan amount"),
        ("funded_amnt", "funded amount"),
        ("DTI", "debt-to-income ratio"),
        ("Einkünfte", "einkünfte"),
        ("%", "%"),
    ],
)
def test_a_reason_names_its_feature_in_plain_words(feature, words):
    reason = wording(feature, "number", blank=False)
    assert f" {words} " in reason.text
    assert reason.code == feature


def test_a_blank_is_not_called_a_bad_value():
    assert wording("savings", "number", blank=True).text == "No information was available on savings."


def test_the_lenders_wording_wins_for_the_features_that_it_covers():
    own = ReasonWording("R07", "Income insufficient for the amount requested")
    policy = Policy(0.1, 0.2, reasons={"income": own})
    assert wording("income", "number", False, policy) == wording("income", "number", True, policy) == own
    assert wording("home", "category", False, policy) == wording("home", "category", False)
