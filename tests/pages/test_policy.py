import json

import pytest

from app.demo import loan_book

WHOLE_POLICY = {
    "approve_below": 0.07,
    "refer_if_missing": ["income"],
    "points": {"base_score": 700, "base_odds": 1.375, "points_to_double": 40},
    "reasons": {
        "income": {"code": "I1", "text": "Too <little>.", "text_if_blank": "None.", "code_if_blank": "I2"}
    },
    "rules": [{"when": "age < 18", "then": "decline", "code": "K1", "text": "You must be 18 or over."}],
    "grades": [
        {
            "grade": "A",
            "below": 0.03125,
            "terms": {"rate": 6.125, "limit": 30_000, "fee": 2.0, "plan": "007"},
        },
        {"grade": "B", "below": 1, "terms": {"rate": "7%", "secured": True, "limit": None, "plan": "true"}},
    ],
    "adjustable": ["amount", "age"],
}


@pytest.fixture
def model(api):
    return api.train_on_loans(60)["model"]


def history(api, model):
    return api.everything(f"/v1/models/{model}/history")


def test_a_policy_survives_its_form(visit, api, model):
    live = api.promote(model, 1, policy=WHOLE_POLICY)["policy"]
    admin = visit("admin")
    form = admin.press(admin.open(f"/ui/models/{model}/policy"), "Add a rule")
    assert form.fields_of("Put live")["decline_above"] == ""  # so it goes on following the suggestion
    admin.press(form, "Put live", {"note": "No change."})
    latest = history(api, model)[-1]
    assert set(latest["policy"].pop("adjustable")) == set(live.pop("adjustable"))
    assert latest["note"] == "No change."
    assert json.dumps(latest["policy"], sort_keys=True) == json.dumps(live, sort_keys=True)  # 2.0 is not 2


def test_an_analyst_backtests_what_is_typed(visit, api, model):
    api.score_batch(model, list(loan_book.loans(40, seed=1)))
    analyst = visit("analyst")
    form = analyst.open(f"/ui/models/{model}/policy")
    rule = {"when": "amount >", "then": "refer", "code": "K2", "text": "Large."}
    typed = {f"rule.0.{part}": text for part, text in rule.items()} | {"approve_below": "0,5 %"}
    refused = analyst.press(form, "Backtest", typed, 422)
    assert "Rule K2:" in refused.text
    page = analyst.press(refused, "Backtest", {"rule.0.when": "amount > 9000"})
    policy = {"approve_below": 0.005, "rules": [rule | {"when": "amount > 9000"}]}
    expected = api.ok("POST", f"/v1/models/{model}/backtests", json={"policy": policy})
    assert f"Approved then, not now {expected['swap_out']['count']} " in page.text
    assert f"were approved then {expected['rules'][0]['count']} " in page.text
    assert ("Put live" in page.text, len(history(api, model))) == (False, 1)


@pytest.mark.both_databases
def test_putting_live_and_rolling_back_each_act_once(visit, api, model):
    admin, path = visit("admin"), f"/ui/models/{model}/policy"
    form, typed = admin.open(path), {"approve_below": "1", "decline_above": "2"}
    assert "Write a note" in admin.press(form, "Put live", typed, 422).text
    for _ in range(2):
        page = admin.press(form, "Put live", typed | {"note": "Stricter."})
    assert "Approve below 1%, decline above 2%" in page.text
    form = admin.open(path)
    for _ in range(2):
        admin.press(form, "Roll back", {"note": "Too strict."})
    first, _, restored = history(api, model)
    assert (restored["action"], restored["note"], restored["policy"]) == (
        "rollback",
        "Too strict.",
        first["policy"],
    )


def test_a_change_made_meanwhile_is_not_replaced_unknowingly(visit, api, model):
    admin = visit("admin")
    stale = admin.open(f"/ui/models/{model}/policy")
    api.promote(model, 1, policy={"approve_below": 0.01})
    told = admin.press(stale, "Put live", {"note": "Mine."}, 422)
    assert "admin changed champion at" in told.text
    admin.press(told, "Put live")
    assert history(api, model)[-1]["note"] == "Mine."


def test_dropping_every_rule_must_be_meant(visit, api, model):
    api.promote(model, 1, policy={"rules": WHOLE_POLICY["rules"]})
    admin, typed = visit("admin"), {"rule.0.remove": "on", "note": "No rules."}
    told = admin.press(admin.open(f"/ui/models/{model}/policy"), "Put live", typed, 422)
    assert "Keep one, or tick “Go ahead anyway”" in told.text
    admin.press(told, "Put live", {"force": "on"})
    assert history(api, model)[-1]["policy"]["rules"] == []


def test_versions_are_compared_with_their_target(visit, api):
    strong = api.train_on_loans()
    weak = {"target": "status", "bad_labels": ["default"], "features": ["channel"], "preset": "textbook"}
    api.train(strong["dataset"], strong["model"], **weak)
    text = visit("analyst").open(f"/ui/models/{strong['model']}").text
    assert "status is default" in text
    assert "Best It is " in text.partition("Version 1 champion")[2]
    assert "behind version 1, which is more than chance" in text


def test_cut_offs_in_the_wrong_order_are_refused_in_the_forms_words(visit, model):
    analyst, typed = visit("analyst"), {"approve_below": "30", "decline_above": "20"}
    refused = analyst.press(analyst.open(f"/ui/models/{model}/policy"), "Backtest", typed, 422)
    assert "The cut-off for approving must not be above" in refused.text
