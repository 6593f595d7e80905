"""`Content-Encoding` on the way in, and `Accept` on the way out."""

import gzip
import json

import pytest

from app.demo import EXAMPLE_APPLICANT
from tests.harness.client import as_csv, new_name, refusal

GZIP = {"Content-Encoding": "gzip"}
SINGLE = json.dumps({"applicant": EXAMPLE_APPLICANT}).encode()
TABLE = as_csv([EXAMPLE_APPLICANT] * 3)
TENSORS = json.dumps(
    {
        "inputs": [
            {"name": name, "datatype": "BYTES", "shape": [1], "data": [value]}
            for name, value in EXAMPLE_APPLICANT.items()
        ]
    }
).encode()


@pytest.fixture(scope="module")
def model(api):
    return api.train_on_loans()["model"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/models/{}/predictions", SINGLE),
        ("/v1/models/{}/predictions/batch", TABLE),
        ("/v2/models/{}/infer", TENSORS),
    ],
    ids=["single", "batch", "tensors"],
)
def test_a_body_is_the_same_request_however_it_is_packed(api, model, path, body):
    key, answers = {"Idempotency-Key": new_name()}, []
    for encoding, content in [
        ("gzip", gzip.compress(body, mtime=1)),
        ("X-GZIP", gzip.compress(body, mtime=2)),
        ("gzip", gzip.compress(body[:20]) + gzip.compress(body[20:])),
        ("identity", body),
    ]:
        headers = key | {"Content-Encoding": encoding}
        answers.append(api.ok("POST", path.format(model), content=content, headers=headers))
    assert answers == [api.ok("POST", path.format(model), content=body, headers=key)] * 4


def test_other_json_and_a_file_that_is_itself_gzipped_may_be_sent_as_gzip(api):
    wanted = gzip.compress(b'{"name": "packed", "role": "scorer"}')
    assert api.ok("POST", "/v1/keys", content=wanted, headers=GZIP)["name"] == "packed"
    path = f"/v1/datasets/{new_name()}"
    api.ok("PUT", path, content=gzip.compress(gzip.compress(TABLE)), headers=GZIP)
    assert len(api.everything(f"{path}/records")) == 3


@pytest.mark.parametrize("route", ["predictions", "predictions/batch"])
def test_a_body_that_cannot_be_unpacked_is_refused_with_the_cause(api, model, route):
    path, packed = f"/v1/models/{model}/{route}", gzip.compress(SINGLE)
    for content in (
        SINGLE,
        packed[:-9],
        packed[:-8] + bytes(8),
        packed[:10] + b"\xff" * 50,
        packed + b"more",
    ):
        refusal(api.post(path, content=content, headers=GZIP), 422, "invalid_gzip")
    for encoding in ("br", "deflate", "gzip, gzip"):
        response = api.post(path, content=packed, headers={"Content-Encoding": encoding})
        assert encoding in refusal(response, 415, "unsupported_encoding")["detail"]
        assert response.headers["accept-encoding"] == "gzip"


ACCEPTS = {
    "text/csv": [
        "text/csv",
        "TEXT/CSV; charset=utf-8",
        "text/*",
        "*/*, text/csv",
        "text/csv;q=0.1",
        "text/csv, application/json",
        "application/json;q=0.5, text/csv",
        "application/json;q=0, */*",
    ],
    "application/json": [
        "",
        "*/*",
        "text/csv;q=0",
        "text/csv; Q=0.000, */*",
        "text/*, text/csv;q=0",
        "text/csv;q=0.9, application/json",
        "text/csv;q=0.5, */*",
        "application/json, text/csv",
        "text/csv-schema",
        "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2",
    ],
}


@pytest.mark.parametrize("media_type", ACCEPTS)
def test_a_batch_is_answered_in_the_preferred_type(api, model, media_type):
    for accept in ACCEPTS[media_type]:
        response = api.post(
            f"/v1/models/{model}/predictions/batch", content=TABLE, headers={"Accept": accept}
        )
        assert response.headers["content-type"].startswith(media_type), accept
