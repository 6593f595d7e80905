"""An applicant means the same alone, in a file and in tensors, and no damage to one gives a server error."""

import json
import random
from urllib.parse import urlencode

import pytest

from app.demo import EXAMPLE_APPLICANT
from tests.harness.client import as_csv

APPLICANT = {"income": 1200, "debt": "High", "term": 36, "insured": True, "rate": 13.5}


def as_tensors(applicant):
    inputs = [
        {"name": name, "datatype": "BYTES", "shape": [1], "data": [value]}
        for name, value in applicant.items()
    ]
    return json.dumps({"inputs": inputs})


CARRIERS = {
    "alone": ("/v1/models/{}/predictions", lambda applicant: json.dumps({"applicant": applicant})),
    "array": ("/v1/models/{}/predictions/batch", lambda applicant: json.dumps([applicant])),
    "lines": ("/v1/models/{}/predictions/batch", json.dumps),
    "csv": ("/v1/models/{}/predictions/batch", lambda applicant: as_csv([applicant]).decode()),
    "tensors": ("/v2/models/{}/infer", as_tensors),
}
FORM = (
    "/ui/models/{}/try",
    lambda applicant: urlencode({f"applicant.{name}": value for name, value in applicant.items()}),
)
SPLINTERS = [*'[]{}",:\\\n\0%&=-', "\\ud800", "1e999", "NaN", "null", "true", "9" * 30, "\udcff"]


@pytest.fixture(scope="module")
def sensitive(api):
    """Weighting by distance makes the probability depend on every value."""
    rng = random.Random(0)
    rows = [
        {
            "income": rng.randrange(1000, 2000),
            "debt": rng.choice(["High", "Low"]),
            "term": rng.choice([36, 60]),
            "insured": rng.choice(["TRUE", "FALSE"]),
            "rate": f"{rng.randrange(50, 200) / 10}%",
            "status": rng.choice(["good", "bad"]),
        }
        for _ in range(60)
    ]
    params = {"k": 30, "metric": "gower", "weighting": "distance"}
    request = {"target": "status", "bad_labels": ["bad"], "algorithm": "knn", "preset": "textbook"}
    return api.train(api.upload(rows), **request, params=params)["model"]


def outcome(response):
    """The probability of bad, or the words of the refusal."""
    assert response.status_code < 500, response.text
    answer = response.json()
    if "outputs" in answer:
        return next(each["data"][0] for each in answer["outputs"] if each["name"] == "probability_bad")
    (answer,) = answer.get("predictions", [answer])
    return answer.get("probability_bad", json.dumps(answer))


@pytest.mark.parametrize(("path", "write"), CARRIERS.values(), ids=CARRIERS)
def test_every_spelling_of_a_value_scores_the_same(api, sensitive, path, write):
    changes = [{"debt": "high"}, {"term": 36.0}, {"term": "36"}, {"insured": "TRUE"}, {"rate": "13.5%"}]
    applicants = [APPLICANT, dict(reversed(APPLICANT.items())), *(APPLICANT | each for each in changes)]
    found = {outcome(api.post(path.format(sensitive), content=write(each))) for each in applicants}
    assert found == {api.score(sensitive, APPLICANT)["probability_bad"]}
    for other in ({"debt": "Low"}, {"term": 60}, {"insured": False}, {"rate": 13.6}):
        assert api.score(sensitive, APPLICANT | other)["probability_bad"] not in found


def test_nan_in_a_csv_is_a_blank_with_a_warning(api, sensitive):
    (answer,) = api.score_batch(sensitive, [APPLICANT | {"income": "NaN"}])
    assert [(each["feature"], each["code"]) for each in answer["warnings"]] == [
        ("income", "unexpected_missing")
    ]
    assert answer["decision"] != "approve"


@pytest.mark.parametrize("carrier", CARRIERS)
def test_what_is_no_amount_is_never_scored(api, sensitive, carrier):
    path, write = CARRIERS[carrier]
    misspelt, values = (
        write(APPLICANT).replace("income", "incom"),
        [True] if carrier == "csv" else [True, "NaN"],
    )
    for body in (misspelt, *(write(APPLICANT | {"income": each}) for each in values)):
        assert "`income`" in outcome(api.post(path.format(sensitive), content=body))
    infinite = write(APPLICANT).replace("1200", "1e999")
    assert isinstance(outcome(api.post(path.format(sensitive), content=infinite)), str)


@pytest.mark.parametrize(("path", "write"), [*CARRIERS.values(), FORM], ids=[*CARRIERS, "form"])
@pytest.mark.parametrize("count", [60, pytest.param(3000, marks=pytest.mark.soak)])
@pytest.mark.both_databases
def test_a_damaged_body_is_scored_or_refused(api, model, path, write, count):
    rng = random.Random(0)
    for _ in range(count):
        body = write(EXAMPLE_APPLICANT | {"application_id": "A1"})
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(body))
            body = body[:at] + rng.choice(SPLINTERS) + body[at + rng.randrange(4) :]
        response = api.post(path.format(model), content=body.encode(errors="surrogateescape"))
        assert response.status_code in (200, 400, 422), body
    log = f"/v1/models/{model}/predictions"
    assert len(api.everything(log, limit=1000)) == api.get(f"{log}/export").content.count(b"\n")
