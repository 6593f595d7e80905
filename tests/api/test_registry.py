from concurrent.futures import ThreadPoolExecutor

import pytest

from app.demo import EXAMPLE_APPLICANT, loan_book
from tests.harness.client import CREDIT, QUICK, new_name, refusal

STRICT = {"approve_below": 0.01, "decline_above": 0.02}


def try_train(api, model, **request):
    return api.post(f"/v1/models/{model}/versions", json=request)


@pytest.mark.parametrize("algorithm", ["id3", "knn", "forest"])
def test_naming_the_target_and_the_bad_label_gives_a_validated_model(api, loans, algorithm):
    version = api.train(loans, **CREDIT, algorithm=algorithm, date_column="issued")
    assert (version["preset"], version["features"]) == (
        "auto",
        [name for name in loan_book.FEATURES if name != "region"],
    )
    assert {each["column"]: each["reason"] for each in version["excluded"]} == {
        "loan_id": "identifier",
        "issued": "date",
        "region": "location",
    }
    assert 0.65 < version["validation"]["auc"] < 0.9
    assert len(version["artifact_hash"]) == 64
    report = api.read(f"/v1/models/{version['model']}/versions/1/report")
    assert report["validation"] == version["validation"]
    assert all(
        report[part] for part in ("roc", "calibration", "cutoffs", "importance", "reasons", "out_of_time")
    )
    answer = api.score(version["model"], EXAMPLE_APPLICANT)
    assert (answer["decision"], bool(answer["reasons"]), answer["policy"]) == (
        "decline",
        True,
        version["suggested_policy"],
    )


@pytest.mark.both_databases
def test_a_leak_fails_training_and_names_its_suspects(api):
    rows = [
        row | {"recovered": (row["status"] == "default") * (at % 9) * 50}
        for at, row in enumerate(loan_book.loans(600))
    ]
    dataset, model = api.upload(rows)["name"], new_name()
    assert refusal(try_train(api, model, dataset=dataset, **CREDIT), 422, "outcome_leak")["suspects"] == [
        "recovered"
    ]
    assert api.read(f"/v1/models/{model}/versions/1")["error"]["suspects"] == ["recovered"]
    assert api.train(dataset, model, **QUICK, ignore=["recov*"])["aliases"] == ["champion"]


@pytest.mark.parametrize(
    ("change", "status", "code"),
    [
        ({"dataset": "nowhere"}, 404, "dataset_not_found"),
        ({"params": {"depth": "deep"}}, 422, "invalid_params"),
        ({"bad_label": ["default"]}, 422, "invalid_request"),
        ({"target": "statsu"}, 422, "unknown_column"),
        ({"bad_labels": ["Poor"]}, 422, "unknown_label"),
        ({"algorithm": "knn", "params": {"k": 1501}}, 422, None),
    ],
)
def test_training_that_cannot_work_says_why(api, loans, change, status, code):
    refusal(try_train(api, new_name(), **{"dataset": loans, **CREDIT, **change}), status, code)


@pytest.mark.both_databases
def test_version_numbers_neither_race_nor_are_reused(api):
    loans, model = api.upload(list(loan_book.loans(100))), new_name()
    with ThreadPoolExecutor(8) as pool:
        numbers = sorted(pool.map(lambda _: api.train(loans, model, **QUICK)["version"], range(8)))
    assert numbers == list(range(1, 9))
    assert len(api.everything(f"/v1/models/{model}/history")) == 1
    api.promote(model, 1)
    api.ok("DELETE", f"/v1/models/{model}/versions/8")
    assert api.train(loans, model, **QUICK)["version"] == 9
    api.ok("DELETE", f"/v1/models/{model}")
    assert api.train(loans, model, **QUICK)["version"] == 10


@pytest.mark.both_databases
def test_only_an_admins_first_version_becomes_champion_by_itself(server, api, loans):
    model = server.client_with_role("analyst").train(loans, **QUICK)["model"]
    assert (
        "aliases/champion" in refusal(api.try_score(model, EXAMPLE_APPLICANT), 409, "no_champion")["detail"]
    )
    assert api.train(loans, model, **QUICK)["aliases"] == []
    assert api.score(model, EXAMPLE_APPLICANT, version=2)["version"] == 2
    api.promote(model, 1)
    assert api.read(f"/v1/models/{model}") == {
        "name": model,
        "versions": [1, 2],
        "aliases": {"champion": 1},
        "retain_days": None,
    }


@pytest.mark.both_databases
def test_a_policy_that_was_set_outlasts_a_promotion(api, loans, model):
    second = api.train(loans, model, **QUICK, loss_ratio=2)
    api.promote(model, 2)
    assert api.score(model, EXAMPLE_APPLICANT)["policy"] == second["suggested_policy"]
    api.promote(model, 1, policy=STRICT)
    api.promote(model, 2)
    assert api.score(model, EXAMPLE_APPLICANT)["policy"] == STRICT
    assert api.score(model, EXAMPLE_APPLICANT, version=2)["policy"] == second["suggested_policy"]
    api.promote(model, 2, policy={})
    assert api.score(model, EXAMPLE_APPLICANT)["policy"] == second["suggested_policy"]


def test_a_policy_rewords_reasons_rescales_points_and_refers_blanks(api, model):
    before = api.score(model, EXAMPLE_APPLICANT)
    feature, wording = before["reasons"][0]["feature"], {"code": "R07", "text": "In our own words."}
    policy = {
        "reasons": {feature.upper(): wording},
        "points": {"base_score": 700},
        "refer_if_missing": ["Savings"],
    }
    api.promote(model, 1, policy=policy)
    after = api.score(model, EXAMPLE_APPLICANT)
    assert (after["reasons"][0], after["score"]) == (before["reasons"][0] | wording, before["score"] + 100)
    blank = api.score(model, EXAMPLE_APPLICANT | {"savings": None})
    assert (blank["decision"], blank["warnings"][0]["code"]) == ("refer", "required_missing")


@pytest.mark.parametrize(
    "policy",
    [
        {"approve_below": 0.5, "decline_above": 0.1},
        {"approve_below": 10},
        {"approve_below": True},
        {"refer_if_missing": ["pet"]},
    ],
)
def test_a_senseless_policy_is_refused(api, model, policy):
    refusal(api.put(f"/v1/models/{model}/aliases/champion", json={"version": 1, "policy": policy}), 422)
    assert len(api.everything(f"/v1/models/{model}/history")) == 1


@pytest.mark.both_databases
def test_rollback_restores_version_and_policy_and_the_history_tells_all(api, loans, model):
    path = f"/v1/models/{model}/aliases/champion"
    refusal(api.post(f"{path}/rollback", json={"from_version": 1}), 409, "nothing_to_restore")
    api.train(loans, model, **QUICK)
    first = api.promote(model, 1, policy=STRICT)
    second = api.promote(model, 2, policy={"approve_below": 0.3, "decline_above": 0.4})
    refusal(api.post(f"{path}/rollback", json={"from_version": 1}), 409, "not_live")
    api.ok("POST", f"{path}/rollback", json={"from_version": 2})
    answer = api.score(model, EXAMPLE_APPLICANT)
    assert (answer["version"], answer["policy"]) == (1, STRICT)
    history = api.everything(f"/v1/models/{model}/history", limit=3)
    assert [(each["action"], each["version"], each["changed_by"]) for each in history] == [
        ("first_version", 1, "admin"),
        ("set", 1, "admin"),
        ("set", 2, "admin"),
        ("rollback", 1, "admin"),
    ]
    assert [api.read(path, at=change["changed_at"]) for change in (first, second)] == [first, second]
    refusal(api.get(path, params={"at": "2001-01-01"}), 404)


@pytest.mark.both_databases
def test_a_retry_does_not_undo_a_rollback_of_the_policy(api, model):
    path = f"/v1/models/{model}/aliases/champion"
    first = api.promote(model, 1, policy=STRICT)
    api.promote(model, 1, policy={"approve_below": 0.3, "decline_above": 0.4})
    api.ok("POST", f"{path}/rollback", json={"from_version": 1})
    refusal(api.post(f"{path}/rollback", json={"from_version": 1}), 409, "already_rolled_back")
    assert api.read(path)["policy"] == first["policy"]


@pytest.mark.parametrize(
    "training", [QUICK, {"target": "status", "preset": "textbook", "features": ["home"]}]
)
@pytest.mark.both_databases
def test_a_rollback_undoes_a_promotion_that_was_sent_twice(api, loans, training):
    model = api.train(loans, **training)["model"]
    path = f"/v1/models/{model}/aliases/champion/rollback"
    api.train(loans, model, **training)
    for _ in range(2):
        api.promote(model, 2)
    assert api.ok("POST", path, json={"from_version": 2})["version"] == 1
    refusal(api.post(path, json={"from_version": 2}), 409, "not_live")
    assert api.ok("POST", path, json={"from_version": 1})["version"] == 2


@pytest.mark.both_databases
def test_a_promotion_that_would_break_callers_needs_force(api, loans):
    model = api.train(loans, **QUICK, features=["income"])["model"]
    api.train(loans, model, **QUICK, features=["income", "bureau_score"])
    api.score(model, {"income": 40000})
    response = api.put(f"/v1/models/{model}/aliases/champion", json={"version": 2})
    assert "`bureau_score`" in refusal(response, 409, "features_not_sent")["detail"]
    assert api.promote(model, 2, "trial")["version"] == api.promote(model, 2, force=True)["version"] == 2


def test_a_classifier_does_not_replace_a_credit_model_by_accident(api, loans, model):
    api.train(loans, model, target="status", preset="textbook", features=["home"])
    refusal(api.put(f"/v1/models/{model}/aliases/champion", json={"version": 2}), 409, "not_a_credit_model")


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("DELETE /v1/models/{}", None),
        ("PUT /v1/models/{}/aliases/trial", {"version": 1}),
        ("POST /v1/models/{}/aliases/champion/rollback", {"from_version": 1}),
        ("POST /v1/models/{}/backtests", {}),
        ("POST /v2/models/{}/versions/1/infer", {}),
    ],
)
def test_an_option_that_a_call_does_not_take_is_not_ignored(api, model, route, body):
    response = api.request(*route.format(model).split(), json=body, params={"dry_run": True})
    assert (response.is_client_error, "takes no query options" in response.text) == (True, True)
    assert api.read(f"/v1/models/{model}")["aliases"] == {"champion": 1}


@pytest.mark.both_databases
def test_a_version_that_is_live_or_has_served_cannot_be_deleted(api, loans, model):
    refusal(api.delete(f"/v1/models/{model}/versions/1"), 409, "version_in_use")
    api.score(model, EXAMPLE_APPLICANT)
    api.ok("DELETE", f"/v1/models/{model}/aliases/champion")
    refusal(api.try_score(model, EXAMPLE_APPLICANT), 409, "no_champion")
    for path in (f"/v1/models/{model}/versions/1", f"/v1/models/{model}"):
        refusal(api.delete(path), 409, "version_in_use")
    assert api.score(model, EXAMPLE_APPLICANT, version=1)["version"] == 1


def test_a_view_of_another_algorithm_is_a_clear_error(api, model):
    refusal(api.get(f"/v1/models/{model}/versions/1/distances"), 409, "wrong_algorithm")
    refusal(api.get(f"/v1/models/{model}/versions/1/rules", params={"label": "maybe"}), 422, "unknown_label")
    refusal(api.get(f"/v1/models/{model}/versions/2/tree"), 404, "version_not_found")


def test_a_tree_deeper_than_json_libraries_go_is_still_served(api):
    rows = [{"x": number + 0.5, "y": "ab"[number % 2]} for number in range(200)]
    model = api.train(api.upload(rows), target="y", preset="textbook")["model"]
    node, depth = api.read(f"/v1/models/{model}/versions/1/tree"), 0
    while node["branches"]:
        node, depth = (
            max((branch["node"] for branch in node["branches"]), key=lambda each: each["records"]),
            depth + 1,
        )
    assert depth > 100
