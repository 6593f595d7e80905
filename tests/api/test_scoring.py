import codecs
import csv
import gzip
import io
import json
import random

import pytest
from jsonschema import validate
from pydantic import TypeAdapter

from app.demo import EXAMPLE_APPLICANT, loan_book
from app.schemas.answers import Batch, Prediction
from tests.harness.client import CREDIT, as_csv, refusal

GOOD = {"income": 5000, "debt_ratio": 10, "term": 36, "home": "Own", "insured": True, "rate": 9.5}
RESULT = ("decision", "probability_bad", "score", "label", "reasons", "warnings")


def result(answer):
    return {field: answer[field] for field in RESULT}


def read_csv(response):
    assert response.headers["content-type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


@pytest.fixture(scope="module")
def plain(api):
    """k-NN uses every feature, so every doubtful value enters the score."""
    rows = [
        {
            "ref": f"L{number}",
            "income": 5000 - 70 * number,
            "debt_ratio": 5 + number * 55 / 59,
            "term": (36, 60, "revolving")[number % 3],
            "home": "Own" if number < 30 else "Rent",
            "insured": "TRUE" if number % 2 else "FALSE",
            "rate": f"{8 + number / 10}%",
            "status": "good" if number < 30 else "bad",
        }
        for number in range(60)
    ]
    dataset = api.upload(rows, id_column="ref")
    return api.train(dataset, target="status", bad_labels=["bad"], algorithm="knn", preset="textbook")[
        "model"
    ]


def test_an_answer_has_the_documented_shape(api, model):
    answer = api.score(model, EXAMPLE_APPLICANT, "A/1", explain=True)
    assert as_documented(Prediction, answer) == answer
    assert (answer["decision"], answer["application_id"]) == ("decline", "A/1")
    assert 1 <= len(answer["reasons"]) <= 4
    assert all(reason["value"] == EXAMPLE_APPLICANT[reason["feature"]] for reason in answer["reasons"])
    assert answer["path"][-1]["probabilities"] == answer["probabilities"]


@pytest.mark.parametrize(
    "change",
    [
        {"home": " OWN "},
        {"term": "36"},
        {"term": 36.0},
        {"insured": "TRUE"},
        {"insured": "true"},
        {"rate": "9.5%"},
        {"income": "5000.00"},
        {"status": "bad", "ref": "L1"},
    ],
)
def test_one_value_scores_the_same_however_it_is_carried(api, plain, change):
    expected = api.score(plain, GOOD, explain=True)
    found = api.score(plain, GOOD | change, explain=True)
    assert (result(found), found["neighbours"]) == (result(expected), expected["neighbours"])
    assert (expected["decision"], expected["warnings"]) == ("approve", [])


def test_fields_bind_by_name_in_any_order_and_case(api, plain):
    reordered = {f" {name.upper()}": value for name, value in reversed(GOOD.items())}
    assert result(api.score(plain, reordered)) == result(api.score(plain, GOOD))


@pytest.mark.parametrize("value", ["NaN", True, "lots", [1], {"a": 1}, "1_000", "inf"])
def test_what_is_no_number_is_refused_by_name(api, plain, value):
    problem = refusal(api.try_score(plain, GOOD | {"income": value}), 422, "invalid_applicant")
    assert [error["pointer"] for error in problem["errors"]] == ["/applicant/income"]
    assert "5000" not in json.dumps(problem["errors"])


@pytest.mark.parametrize("literal", ["1e999", "NaN", "-Infinity"])
def test_numbers_that_are_not_finite_are_refused(api, plain, literal):
    body = json.dumps({"applicant": GOOD}).replace("5000", literal)
    refusal(api.post(f"/v1/models/{plain}/predictions", content=body), 422)


def test_an_absent_feature_is_refused_with_the_near_miss(api, plain):
    misspelt = {name.replace("income", "incom"): value for name, value in GOOD.items()}
    detail = refusal(api.try_score(plain, misspelt), 422)["detail"]
    assert "`income`" in detail
    assert "`incom`" in detail
    assert "Send it once" in refusal(api.try_score(plain, GOOD | {"Income": 1}), 422)["detail"]


@pytest.mark.parametrize(
    ("change", "code", "decision"),
    [
        ({"home": "boat"}, "unseen_category", "refer"),
        ({"income": None}, "unexpected_missing", "refer"),
        ({"debt_ratio": 0.35}, "out_of_range", "refer"),
        ({"income": 0}, "out_of_range", "refer"),
        ({"income": 60_000}, "out_of_range", "refer"),
        ({"income": 5100}, "out_of_range", "approve"),
        ({"pet": {"kind": "cat"}}, "unknown_field", "approve"),
    ],
)
def test_a_value_without_evidence_is_warned_about_and_not_approved_outright(
    api, plain, change, code, decision
):
    answer = api.score(plain, GOOD | change)
    assert [(each["feature"], each["code"]) for each in answer["warnings"]] == [(*change, code)]
    assert (answer["decision"], answer["probability_bad"] < 0.5) == (decision, True)


def test_a_doubtful_value_that_the_tree_never_looks_at_does_not_refer(api):
    dataset = api.upload("home,pet,status\n" + "own,cat,good\nown,dog,good\nrent,cat,bad\nrent,dog,bad\n" * 2)
    model = api.train(dataset, target="status", bad_labels=["bad"])["model"]
    answer = api.score(model, {"home": "own", "pet": "fish"})
    assert (answer["decision"], answer["warnings"][0]["code"]) == ("approve", "unseen_category")
    api.promote(model, 1, policy={"approve_below": 0.9, "decline_above": 0.9})
    assert api.score(model, {"home": "boat", "pet": "cat"})["decision"] == "refer"


def test_among_many_rare_categories_a_new_one_is_scored_as_rare(api):
    rows = [
        row | {"purpose": f"r{at // 3}"} if at < 45 else row for at, row in enumerate(loan_book.loans(800))
    ]
    model = api.train(api.upload(rows), **CREDIT, algorithm="knn")["model"]
    new, rare = (api.score(model, rows[100] | {"purpose": each}) for each in ("mars", "r1"))
    assert [each["code"] for each in new["warnings"]] == ["treated_as_rare"]
    assert result(new) | {"warnings": [], "reasons": []} == result(rare) | {"reasons": []}


def test_the_schema_states_units_and_its_example_scores(api, plain):
    schema = api.read(f"/v1/models/{plain}/schema")
    assert list(schema["properties"]) == schema["required"] == list(GOOD)
    assert schema["properties"]["rate"]["unit"] == "%"
    validate(schema["examples"][0], schema)
    assert api.score(plain, schema["examples"][0])["warnings"] == []


@pytest.mark.parametrize(
    "body", ["", "[]", "{}", '{"applicant": 1}', '{"applicant": {}, "extra": 1}', "{", "[" * 5000]
)
def test_a_malformed_body_is_a_clear_error(api, plain, body):
    refusal(api.post(f"/v1/models/{plain}/predictions", content=body), 422)


@pytest.mark.parametrize("application_id", ["x" * 201, 1e30, True, ["A"]])
def test_an_id_that_cannot_be_kept_exactly_is_refused(api, plain, application_id):
    refusal(api.try_score(plain, GOOD, application_id), 422)


def test_limits_on_a_request_are_enforced(api, plain):
    refusal(api.try_score(plain, GOOD | {"note": "x" * 2**20}), 413, "body_too_large")
    refusal(api.try_score(plain, GOOD | {"note": json.loads("[" * 17 + "]" * 17)}), 422, "invalid_applicant")
    refusal(api.try_score(plain, GOOD, dryrun=True), 422, "invalid_request")
    refusal(api.try_score(plain, GOOD, alias="champion", version=1), 422, "invalid_request")


@pytest.mark.both_databases
def test_both_databases_treat_awkward_input_alike(api, plain):
    applicant = {"z": "nul\0", "a": 1.10, **GOOD}
    stored = api.read(f"/v1/predictions/{api.score(plain, applicant)['id']}")["applicant"]
    assert list(stored.items()) == list(applicant.items())
    assert api.upload(b'[{"a": "x\\u0000y", "b": 1}]')["rows"] == 1
    for path in (
        f"/v1/models/{plain}/versions/{10**30}",
        "/v1/predictions/%00",
        "/v1/datasets?cursor=%00",
        f"/v1/keys?cursor={10**30}",
    ):
        refusal(api.get(path), 422)


@pytest.mark.both_databases
def test_a_row_that_cannot_be_scored_fails_alone(api, plain):
    misspelt = {name.replace("income", "incom"): value for name, value in GOOD.items()}
    rows = [
        GOOD | {"application_id": "B1"},
        misspelt | {"ref": "B2"},
        7,
        GOOD | {"income": "lots"},
        GOOD | {"ref": 5},
    ]
    answers = api.score_batch(plain, json.dumps(rows))
    assert as_documented(Batch, {"predictions": answers}) == {"predictions": answers}
    assert [(each["row"], each["application_id"], "error" in each) for each in answers] == [
        (1, "B1", False),
        (2, "B2", True),
        (3, None, True),
        (4, None, True),
        (5, "5", False),
    ]
    assert answers[1]["error"]["errors"][0]["pointer"] == "/income"
    assert result(answers[0]) == result(api.score(plain, GOOD))
    assert api.read(f"/v1/predictions/{answers[0]['id']}")["applicant"] == rows[0]


def test_a_batch_names_its_own_id_column(api, plain):
    (answer,) = api.score_batch(plain, [GOOD | {"case": "007", "ref": "other"}], id_column="Case")
    assert (answer["application_id"], answer["warnings"]) == ("007", [])
    path = f"/v1/models/{plain}/predictions/batch"
    refusal(api.post(path, json=[GOOD], params={"id_column": "case"}), 422, "unknown_column")


def european(rows):
    def cell(value):
        return (
            f"{value:,}".translate(str.maketrans(",.", ".,"))
            if isinstance(value, float | int)
            else value or ""
        )

    lines = [";".join(rows[0]), *(";".join(map(cell, row.values())) for row in rows)]
    return "\r\n".join(["Loan book", "", *lines]).encode("cp1252")


SAVED_AS = {
    "european": european,
    "json": json.dumps,
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "gzip": lambda rows: gzip.compress(as_csv(rows)),
    "utf-16 tabs": lambda rows: as_csv(rows).decode().replace(",", "\t").encode("utf-16"),
    "shuffled": lambda rows: as_csv([dict(reversed(row.items())) for row in rows]),
}


@pytest.fixture(scope="module")
def clean(api):
    return api.train(api.upload(list(loan_book.loans(300))), **CREDIT, algorithm="knn")["model"]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_the_way_a_file_is_saved_changes_no_prediction(api, clean, save):
    rows, applicants = list(loan_book.loans(300)), list(loan_book.loans(40, seed=2))
    saved = api.train(api.upload(save(rows)), **CREDIT, algorithm="knn")["model"]
    expected = list(map(result, api.score_batch(clean, applicants)))
    for model, batch in ((saved, applicants), (clean, save(applicants)), (saved, save(applicants))):
        answers = api.score_batch(model, batch)
        assert list(map(result, answers)) == expected
        assert api.ok("POST", f"/v1/predictions/{answers[0]['id']}/replay")["same"]


@pytest.mark.parametrize("seed", range(3))
def test_tidy_json_takes_a_shortcut_to_the_same_answers(api, model, seed):
    rng = random.Random(seed)
    odd = [
        {"home": "boat"},
        {"home": " Rent"},
        {"income": None},
        {"income": 1e9},
        {"term": 36},
        {"issued": None},
    ]
    odd += [{"application_id": each} for each in (None, 7, " A 1 ", "A\0", "é")] + [{}] * 20
    rows = [row | rng.choice(odd) for row in loan_book.loans(200, seed)]
    as_lines = api.score_batch(model, "\n".join(map(json.dumps, rows)), dry_run=True)
    assert api.score_batch(model, json.dumps(rows), dry_run=True) == as_lines
    singles = [{name: row[name] for name in row if name != "application_id"} for row in rows[:40]]
    assert [result(api.score(model, each)) for each in singles] == list(map(result, as_lines[:40]))


@pytest.mark.both_databases
@pytest.mark.real_server
def test_a_large_batch_answers_like_a_small_one(api, model):
    applicants = list(loan_book.loans(7000, seed=3))
    answers = api.score_batch(model, applicants)
    assert [each["row"] for each in answers] == list(range(1, 7001))
    assert list(map(result, answers[-50:])) == list(
        map(result, api.score_batch(model, applicants[-50:], dry_run=True))
    )
    assert api.read(f"/v1/models/{model}/monitoring")["predictions"] == 7000


def test_csv_answers_keep_text_as_text_and_numbers_as_numbers(api):
    dataset = api.upload("x,y\n" + "a,+\nb,-\n" * 3)
    model = api.train(dataset, target="y", bad_labels=["-"])["model"]
    ids = ["=1+1", "@SUM(A1)", "-2+3", "-5", 'a,"b"', "Café"]
    rows = [{"application_id": each, "x": "b"} for each in ids] + [{"application_id": "no x"}]
    response = api.post(f"/v1/models/{model}/predictions/batch", json=rows, headers={"Accept": "text/csv"})
    table = read_csv(response)
    assert response.content.startswith(codecs.BOM_UTF8 + b"decision,application_id,")
    assert [row["application_id"] for row in table] == [
        "'=1+1",
        "'@SUM(A1)",
        "'-2+3",
        "-5",
        'a,"b"',
        "Café",
        "no x",
    ]
    assert [table[0][field] for field in ("decision", "label", "probability_bad", "reason_1")] == [
        "decline",
        "-",
        "1.0",
        "x",
    ]
    assert (table[-1]["decision"], "`x`" in table[-1]["error"]) == ("", True)


@pytest.mark.parametrize("algorithm", ["id3", "knn"])
def test_a_reason_keeps_names_and_values_as_text_and_words_a_blank_apart(api, algorithm):
    rows = [
        {"%s %b": value, "y": label} for value, label in [("%d", "%bad"), (None, "%bad"), ("ok", "good")] * 30
    ]
    settings = {"target": "y", "bad_labels": ["%bad"], "allow_leaks": ["%s %b"], "algorithm": algorithm}
    model = api.train(api.upload(rows), **settings)["model"]
    answers = api.score_batch(model, [row | {"application_id": "%b"} for row in rows[:2]])
    assert [(each["application_id"], each["label"]) for each in answers] == [("%b", "%bad")] * 2
    (given,), (blank,) = (each["reasons"] for each in answers)
    assert (given["feature"], given["value"], blank["value"]) == ("%s %b", "%d", None)
    assert given["text"] != blank["text"]


def test_an_application_id_among_the_applicants_fields_is_warned_about(api, model):
    answer = api.score(model, EXAMPLE_APPLICANT | {"application_id": "A1"})
    warned = [(each["feature"], each["code"]) for each in answer["warnings"]]
    assert (answer["application_id"], warned) == (None, [("application_id", "unknown_field")])


@pytest.mark.both_databases
def test_a_dry_run_stores_nothing(api, model):
    assert api.score(model, EXAMPLE_APPLICANT, dry_run=True)["id"] is None
    assert api.score_batch(model, [EXAMPLE_APPLICANT], dry_run=True)[0]["id"] is None
    assert api.read(f"/v1/models/{model}/predictions")["items"] == []


def test_neighbours_reach_neither_a_scorer_nor_the_log(server, api, plain):
    answer = api.score(plain, GOOD, explain=True)
    assert answer["neighbours"][0].keys() == {"id", "distance", "label"}
    assert "neighbours" not in api.read(f"/v1/predictions/{answer['id']}")
    scorer = server.client_with_role("scorer")
    for option in ({"explain": True}, {"dry_run": True}, {"version": 1}):
        refusal(scorer.try_score(plain, GOOD, **option), 403, "forbidden")
        refusal(scorer.post(f"/v1/models/{plain}/predictions/batch", json=[GOOD], params=option), 403)


def as_documented(kind, answer):
    """What is left of an answer once it has passed through its OpenAPI schema."""
    return TypeAdapter(kind).validate_python(answer).model_dump(exclude_unset=True)
