import pytest

from app.demo import EXAMPLE_APPLICANT

LARGE_LOAN = {"when": "amount > 20000", "then": "refer", "code": "K2", "text": "The loan is a large one."}


@pytest.fixture
def referred(api):
    """A model with two referrals that wait."""
    model = api.train_on_loans(60)["model"]
    policy = {"approve_below": 1, "decline_above": 1, "rules": [LARGE_LOAN], "adjustable": ["amount"]}
    api.promote(model, 1, policy=policy)
    return [api.score(model, EXAMPLE_APPLICANT | {"amount": 24_000}, each) for each in ("first", "second")]


def test_the_queue_says_why_and_a_review_empties_it(visit, api, referred):
    underwriter, model = visit("underwriter"), referred[0]["model"]
    queue = underwriter.open("/ui/open", model=model, page="referrals")
    assert queue.text.index("first Since") < queue.text.index("second Since")
    assert "A rule of the policy applies." in queue.text
    assert "The loan is a large one. Would be approved with amount at 20,000" in queue.text

    case, typed = underwriter.open(queue.link("Review")), {"note": "No payslip."}
    refused = underwriter.press(case, "Decline", typed, 422)
    assert ("from 1 to 4 reasons" in refused.text, refused.fields_of("Decline")["note"]) == (
        True,
        "No payslip.",
    )
    for _ in range(2):
        done = underwriter.press(
            case, "Decline", typed | {"reason.0": "on", "own_reason": "Income is unproven."}
        )
    assert "Final decision Decline" in done.text
    (review,) = api.read(f"/v1/predictions/{referred[0]['id']}")["reviews"]
    assert (review["note"], [each["code"] for each in review["reasons"]]) == ("No payslip.", ["K2", "review"])
    assert "first Since" not in underwriter.open(done.link("Back to the referrals")).text


def test_nobody_overrules_a_review_unknowingly(visit, api, referred):
    one, other, path = visit("underwriter"), visit("underwriter"), f"/ui/predictions/{referred[0]['id']}"
    stale = other.open(path)
    one.press(one.open(path), "Decline", {"note": "Too much.", "reason.0": "on"})
    told = other.press(stale, "Approve", {"note": "A good customer."}, 422)
    assert f"{one.key['name']} has already decided to decline" in told.text
    assert "Final decision Approve" in other.press(told, "Approve").text
    assert "review" not in visit("analyst").open(path).sections
