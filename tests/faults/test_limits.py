"""Each stated limit is exceeded on a server whose processes have little memory, and it goes on serving."""

import gzip
import io
import json
import re
import resource
import select
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPResponse
from itertools import repeat

import openpyxl
import psutil
import pytest

from app.demo import EXAMPLE_APPLICANT
from app.settings import Settings
from app.store.database import Database
from tests.harness.client import CREDIT, QUICK, refusal
from tests.harness.server import Server, wait_until
from tests.harness.wire import head

MIB = 2**20
MEMORY_CAP, UPLOAD_LIMIT = 512 * MIB, 32 * MIB
SECONDS = 60
# In MiB: more than a process could hold.
ENDLESS = 2 * MEMORY_CAP // MIB

MODEL = "/v1/models/risk"
SCORE, BATCH, OUTCOMES = f"{MODEL}/predictions", f"{MODEL}/predictions/batch", f"{MODEL}/outcomes"
TRAIN, ALIAS, INFER = f"{MODEL}/versions", f"{MODEL}/aliases/champion", "/v2/models/risk/infer"
UPLOAD, APPEND = "/v1/datasets/new", "/v1/datasets/loans/records"
REVIEW = "/v1/predictions/any/reviews"
JSON_ROUTES = [
    *(f"POST {path}" for path in (SCORE, TRAIN, f"{ALIAS}/rollback", "/v1/keys", REVIEW)),
    *(
        f"POST {MODEL}/backtests",
        f"POST {MODEL}/datasets",
        f"PUT {ALIAS}",
        f"PATCH {ALIAS}",
        f"PATCH {MODEL}",
    ),
]
FILE_ROUTES = [f"PUT {UPLOAD}", f"POST {APPEND}", f"POST {BATCH}", f"POST {OUTCOMES}"]
BODY_LIMITS = {
    **dict.fromkeys(JSON_ROUTES, MIB),
    **dict.fromkeys(FILE_ROUTES, UPLOAD_LIMIT),
    f"POST {INFER}": 4 * MIB,
    **{
        f"POST /ui/{form}": 2**18
        for form in ("models/risk/try", "models/risk/policy", "datasets/loans/train")
    },
    "POST /ui/sign-in": 2**14,
    "POST /ui/sign-out": 2**14,
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with Server(folder, f"sqlite:///{folder}/loanleaf.db", max_upload_bytes=UPLOAD_LIMIT) as server:
        server.api.train_on_loans(1001, "loans", model="risk")
        server.api.score("risk", EXAMPLE_APPLICANT, "A1")
        # Whatever they start from now on inherits the cap.
        for process in (psutil.Process(server.process.pid), *server.descendants()):
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        server.api.timeout = SECONDS
        yield server


@pytest.fixture
def api(capped):
    yield capped.api
    assert capped.api.score("risk", EXAMPLE_APPLICANT)["id"]
    assert not capped.logged("process_replaced")
    assert "MemoryError" not in capped.output


def cases(table):
    return pytest.mark.parametrize("case", table.values(), ids=table)


def assert_names_limit(response, limit):
    detail = refusal(response, 422)["detail"]
    assert re.search(rf"\b{limit}\b", detail), detail


def names(count):
    return [f"c{number}" for number in range(count)]


def nested(depth):
    return "[" * depth + "]" * depth


def send(api, pieces):
    """The status and body. Like curl, it stops sending once there is an answer."""
    with socket.create_connection((api.base_url.host, api.base_url.port), SECONDS) as connection:
        for piece in pieces:
            connection.sendall(piece)
            if select.select([connection], [], [], 0)[0]:
                break
        with closing(HTTPResponse(connection)) as response:
            response.begin()
            return response.status, response.read().decode()


def bomb_within(limit):
    member = gzip.compress(b" " * MIB)
    return member * min(limit // len(member), ENDLESS)


@pytest.mark.parametrize("route", BODY_LIMITS)
def test_a_body_is_refused_when_its_size_is_announced_reached_or_unpacked(api, route):
    limit, chunk = BODY_LIMITS[route], b"100000\r\n" + b" " * MIB + b"\r\n"
    announced = [head(route, f"Content-Length: {limit + 1}")]
    chunked = [head(route, "Transfer-Encoding: chunked"), *repeat(chunk, ENDLESS)]
    bomb = bomb_within(limit)
    packed = [head(route, "Content-Encoding: gzip", f"Content-Length: {len(bomb)}"), bomb]
    for pieces in (announced, chunked, packed):
        status, body = send(api, pieces)
        assert (status, f"{limit:,} bytes" in body) == (413, True)


UNFINISHED_HEAD = head("GET /healthz").removesuffix(b"\r\n")
HEADS = {
    "URL": [head(f"GET /healthz?{'x' * 2**16}")],
    "header": [head("GET /healthz", f"Cookie: {'x' * 2**16}")],
    "endless URL": [b"GET /", *repeat(b"x" * MIB, ENDLESS)],
    "endless header": [UNFINISHED_HEAD, b"Cookie: ", *repeat(b"x" * MIB, ENDLESS)],
    "endless headers": [UNFINISHED_HEAD, *repeat(b"a: b\r\n" * (MIB // 6), ENDLESS)],
    "endless trailer": [
        head("POST /ui/sign-in", "Transfer-Encoding: chunked"),
        b"1\r\nx\r\n0\r\nNote: ",
        *repeat(b"x" * MIB, ENDLESS),
    ],
}


@cases(HEADS)
def test_a_head_past_the_limit_is_refused(api, case):
    status, body = send(api, case)
    assert (status, json.loads(body)["code"]) == (413, "head_too_large")


def test_a_head_within_the_limit_is_served_whatever_body_comes_with_it(api):
    body = json.dumps({"applicant": EXAMPLE_APPLICANT}).ljust(MIB).encode()
    long_head = head(f"POST {SCORE}", f"Cookie: {'x' * 65_000}", f"Content-Length: {MIB}")
    assert send(api, [long_head + body])[0] == 200


def swollen_workbook(part, filler, mebibytes):
    plain, swollen = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    with (
        zipfile.ZipFile(plain) as book,
        zipfile.ZipFile(swollen, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as copy,
    ):
        for name in set(book.namelist()) - {part}:
            copy.writestr(name, book.read(name))
        copy.writestr(part, filler * (mebibytes * MIB // len(filler)))
    return swollen.getvalue()


SHEET = "xl/worksheets/sheet1.xml"
FILES = {
    "gzip": (lambda: gzip.compress(b"1,2\n" * (MIB // 4)) * 2048, "file_too_large"),
    "workbook": (lambda: swollen_workbook(SHEET, b"<row/>", 33), "file_too_large"),
    "workbook's texts": (lambda: swollen_workbook("xl/sharedStrings.xml", b"<si/>", 10), "file_too_large"),
    "workbook's part": (lambda: swollen_workbook(SHEET, b"<c/>", 18), "file_too_large"),
    "rows": (lambda: "a\n" + "1\n" * 5_000_001, "too_many_rows"),
    "blank rows": (lambda: "a\n1\n" + "\n" * (MIB + 10_000), "too_many_rows"),
    "columns": (lambda: ",".join(names(2001)) + "\n" + ",".join("1" * 2001), "too_many_columns"),
    "keys": (lambda: json.dumps([dict.fromkeys(names(2001), 1)]), "too_many_columns"),
    "cells": (
        lambda: ",".join(names(2000)) + "\n" + ",".join("1" * 2000) + "\n1,2" * 125_001,
        "too_many_cells",
    ),
    "record": (lambda: "a\n" + "1," * MIB, "record_too_long"),
    "cell": (lambda: "a,b\n1," + "x" * 131_073, "cell_too_long"),
}


@cases(FILES)
def test_a_file_past_a_limit_is_refused_as_a_dataset_and_as_a_batch(api, case):
    make, code = case
    refusal(api.put(UPLOAD, content=(content := make())), 422, code)
    refusal(api.post(BATCH, content=content), 413, code)


def test_a_header_that_is_logged_with_every_row_cannot_fill_the_memory(api):
    def batch(length):
        header = ",".join([*EXAMPLE_APPLICANT, *(letter * length for letter in "ab")])
        row = ",".join(
            [*("" if cell is None else str(cell) for cell in EXAMPLE_APPLICANT.values()), "1", "1"]
        )
        return api.post(BATCH, content="\n".join([header, *[row] * 2000]))

    refusal(batch(66_000), 413, "names_too_long")
    assert [bool(each["id"]) for each in batch(65_000).json()["predictions"]] == [True] * 2000


def test_large_applicants_do_not_fill_the_memory_when_they_are_looked_up(api):
    model = api.train("loans", **QUICK)["model"]
    rows = [EXAMPLE_APPLICANT | {"application_id": name, "note": "x" * 500_000} for name in names(60)]
    logged = api.score_batch(model, "\n".join(map(json.dumps, rows)))[::8]
    search = f"/v1/models/{model}/predictions"
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda each: api.read(f"/v1/predictions/{each['id']}"), logged)
        assert [len(each["applicant"]["note"]) for each in found] == [500_000] * 8
        for page in pool.map(lambda _: api.read(search, limit=1000), logged):
            assert 0 < len(page["items"]) < len(rows)
            assert page["next_cursor"]


def test_a_json_record_past_the_limit_is_refused(api):
    refused = api.put(UPLOAD, content=json.dumps([{"a": "x" * 3 * MIB}]))
    assert "1,048,576 characters" in refusal(refused, 422)["detail"]


def test_appends_and_outcomes_have_the_limits_of_a_file(api):
    make, code = FILES["gzip"]
    refusal(api.post(APPEND, content=make()), 422, code)
    refusal(api.post(OUTCOMES, content=make()), 413, code)


@pytest.mark.parametrize("depth", [18, 300, 1000, 400_000])
def test_deep_nesting_is_refused_on_every_kind_of_route(api, depth):
    def deepened(body):
        return json.dumps(body).replace('"deep"', nested(depth))

    applicant = EXAMPLE_APPLICANT | {"note": "deep"}
    for route in JSON_ROUTES:
        refusal(api.request(*route.split(), content=nested(depth)), 422)
    for headers in ({}, {"Idempotency-Key": "deep"}):
        refusal(api.post(SCORE, content=deepened({"applicant": applicant}), headers=headers), 422)
    training = {"dataset": "loans", **CREDIT, "params": {"min_leaf": "deep"}}
    refusal(api.post(TRAIN, content=deepened(training)), 422)
    refusal(api.put(ALIAS, content=deepened({"version": 1, "policy": {"reasons": {"home": "deep"}}})), 422)
    assert api.post(INFER, content=deepened(tensors(applicant))).status_code == 400
    refusal(api.post(OUTCOMES, content=deepened([{"application_id": "A1", "outcome": "deep"}])), 422)
    batch = api.post(BATCH, content=deepened([applicant]))
    assert batch.status_code == 422 or "error" in batch.json()["predictions"][0]


@pytest.mark.parametrize("depth", [1, 400_000])
def test_a_dataset_cannot_nest(api, depth):
    refusal(api.put(UPLOAD, content=f'[{{"a": {nested(depth)}}}]'), 422)


def tensor(name="income", rows=1, value=1, **changes):
    return {"name": name, "datatype": "BYTES", "shape": [rows], "data": [value] * rows} | changes


def tensors(applicant=EXAMPLE_APPLICANT, rows=1, **more):
    return {"inputs": [tensor(name, rows, value) for name, value in applicant.items()], **more}


TENSORS = {
    "rows": (lambda: tensors(rows=5001), 413, "5,000 rows"),
    "inputs": (lambda: tensors(dict.fromkeys(names(2001))), 400, "2000 items"),
    "outputs": (lambda: tensors(outputs=[{"name": "score"}] * 101), 400, "100 items"),
    "shape": (lambda: {"inputs": [tensor(shape=[10**12, 10**12])]}, 400, "shape"),
    "dimensions": (lambda: {"inputs": [tensor(shape=[""] * 1_000_000)]}, 400, "shape"),
    "name": (lambda: tensors(EXAMPLE_APPLICANT | {"x" * MIB: 1}, 5000), 413, "fewer rows"),
    "names in all rows": (
        lambda: tensors(EXAMPLE_APPLICANT | {name.ljust(500, "x"): 1 for name in names(200)}, 5000),
        413,
        "fewer rows",
    ),
    "many faults": (lambda: {"inputs": [{}] * 1_000_000}, 400, "inputs"),
}


@cases(TENSORS)
def test_an_inference_request_past_a_limit_is_refused(api, case):
    make, status, cause = case
    response = api.post(INFER, json=make())
    assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text


TRAINING = {
    "dataset": ({"dataset": "x" * 101}, "invalid_request"),
    "target": ({"target": "x" * 501}, "invalid_request"),
    "glob": ({"ignore": ["*" * 501]}, "invalid_request"),
    **{
        field: ({field: names(2001)}, "invalid_request")
        for field in ("features", "ignore", "allow_leaks", "protected")
    },
    **{field: ({field: names(251)}, "invalid_request") for field in ("bad_labels", "good_labels")},
    "monotone": ({"monotone": dict.fromkeys(names(2001), "increasing")}, "invalid_request"),
    "special_codes": ({"special_codes": {name: [] for name in names(2001)}}, "invalid_request"),
    "codes of a feature": ({"special_codes": {"income": list(range(21))}}, "invalid_request"),
    "derived": ({"derived": dict.fromkeys(names(101), "income")}, "invalid_request"),
    "params": ({"params": dict.fromkeys(names(51), 1)}, "invalid_request"),
    "loss_ratio": ({"loss_ratio": 1001}, "invalid_setting"),
    "target_approval_rate": ({"target_approval_rate": 1}, "invalid_setting"),
    "classes": ({"target": "income", "bad_labels": []}, "target_not_a_class"),
    **{
        f"{algorithm} {name}": ({"algorithm": algorithm, "params": {name: most + 1}}, "invalid_params")
        for algorithm, name, most in [
            ("id3", "min_leaf", 1_000_000),
            ("id3", "max_leaves", 1_000_000),
            ("id3", "max_depth", 10_000),
            ("id3", "shrinkage", 1_000_000),
            ("id3", "bands", 200),
            ("id3", "chance_penalty", 10),
            ("id3", "guide_trees", 200),
            ("forest", "trees", 500),
            ("forest", "max_leaves", 2048),
            ("forest", "features_per_node", 2000),
            ("scorecard", "max_bands", 24),
            ("knn", "k", 1000),
            ("knn", "smoothing", 1000),
            ("knn", "risk_weight", 1),
        ]
    },
}


@cases(TRAINING)
def test_a_training_request_past_a_limit_is_refused(api, case):
    change, code = case
    refusal(api.post(TRAIN, json={"dataset": "loans", **CREDIT, **change}), 422, code)


def test_a_body_full_of_faults_is_refused(api):
    def train(**change):
        return api.post(TRAIN, json={"dataset": "loans", **CREDIT, **change})

    assert len(refusal(train(special_codes={name: [""] * 20 for name in names(2000)}), 422)["errors"]) == 20
    assert_names_limit(train(special_codes={name: [""] * 20 for name in names(10_000)}), "50,000")
    assert_names_limit(train(features=[1] * 50_000), "50,000")


def test_a_glob_that_could_backtrack_for_ever_does_not(api):
    dataset = api.upload(f"{'a' * 500},y\n" + "p,good\nq,bad\n" * 2)
    assert api.train(dataset, target="y", ignore=["*a" * 249 + "*b"])["features"] == ["a" * 500]


WORDING = {"code": "R1", "text": "Why."}
RULE, GRADE = {"when": "income < 1", "then": "refer", **WORDING}, {"grade": "A", "below": 1}
LONG = "x" * 501
# Each with the limit that the refusal must name.
POLICIES = {
    "refer_if_missing": ({"refer_if_missing": ["income"] * 2001}, "2000"),
    "reasons": ({"reasons": dict.fromkeys(names(2001), WORDING)}, "2000"),
    **{
        f"reason's {field}": ({"reasons": {"income": WORDING | {field: LONG}}}, "500")
        for field in ("text", "code", "text_if_blank", "code_if_blank", "text_if_special", "code_if_special")
    },
    **{
        name: ({"points": {name: 1_000_001}}, "1,000,000")
        for name in ("base_score", "base_odds", "points_to_double")
    },
    "rules": ({"rules": [RULE | {"code": name} for name in names(101)]}, "100"),
    **{f"rule's {field}": ({"rules": [RULE | {field: LONG}]}, "500") for field in WORDING},
    **{
        f"condition's {name}": ({"rules": [RULE | {"when": when}]}, limit)
        for name, when, limit in [
            ("length", f"home = '{'x' * 4000}'", "4,000"),
            ("brackets", f"{'(' * 21}income < 1{')' * 21}", "20"),
            ("depth", f"{'NOT ' * 41}income < 1", "40"),
            ("terms", f"income IN ({','.join('1' * 1001)})", "1,000"),
            ("name", f"{'x' * 201} < 1", "200"),
        ]
    },
    "grades": ({"grades": [{"grade": f"G{n}", "below": n / 51} for n in range(1, 52)]}, "50"),
    "grade's name": ({"grades": [GRADE | {"grade": LONG}]}, "500"),
    "grade's terms": ({"grades": [GRADE | {"terms": dict.fromkeys(names(51), 1)}]}, "50"),
    "term's name": ({"grades": [GRADE | {"terms": {LONG: 1}}]}, "500"),
    "term's text": ({"grades": [GRADE | {"terms": {"product": LONG}}]}, "500"),
    "adjustable": ({"adjustable": names(11)}, "10"),
}


@cases(POLICIES)
def test_a_policy_past_a_limit_is_refused(api, case):
    policy, limit = case
    assert_names_limit(api.put(ALIAS, json={"version": 1, "policy": policy}), limit)
    assert_names_limit(api.patch(ALIAS, json={"policy": policy}), limit)
    assert_names_limit(api.post(f"{MODEL}/backtests", json={"policy": policy}), limit)


NOTE, DECLINE = {"note": "x" * 2001}, {"decision": "decline", "note": "Why.", "reasons": ["Why."]}
BODIES = {
    "note on a promotion": (f"PUT {ALIAS}", {"version": 1, **NOTE}, "2000"),
    "note on a patch": (f"PATCH {ALIAS}", NOTE, "2000"),
    "note on a rollback": (f"POST {ALIAS}/rollback", {"from_version": 1, **NOTE}, "2000"),
    "note on a review": (f"POST {REVIEW}", DECLINE | NOTE, "2000"),
    "review's reasons": (f"POST {REVIEW}", DECLINE | {"reasons": names(5)}, "4"),
    "review's reason": (f"POST {REVIEW}", DECLINE | {"reasons": [LONG]}, "500"),
    "review's code": (f"POST {REVIEW}", DECLINE | {"reasons": [WORDING | {"code": LONG}]}, "500"),
    "supersedes": (f"POST {REVIEW}", DECLINE | {"supersedes": 2**31}, "2147483647"),
    "retain_days": (f"PATCH {MODEL}", {"retain_days": 36_501}, "36500"),
}


@cases(BODIES)
def test_a_note_a_review_or_a_retention_period_past_a_limit_is_refused(api, case):
    route, body, limit = case
    assert_names_limit(api.request(*route.split(), json=body), limit)


TABLE = {"content": "a,b\n1,2\n"}
APPLICATION = {"applicant": EXAMPLE_APPLICANT}
PARAMETERS = {
    "dataset's name": (f"PUT /v1/datasets/{'x' * 101}", TABLE),
    "model's name": (f"GET /v1/models/{'x' * 101}", {}),
    "alias's name": (f"PUT {MODEL}/aliases/{'x' * 101}", {"json": {"version": 1}}),
    "key's name": ("POST /v1/keys", {"json": {"name": "x" * 101, "role": "scorer"}}),
    "control in a key's name": ("POST /v1/keys", {"json": {"name": "x\x9b", "role": "scorer"}}),
    "application_id": (f"POST {SCORE}", {"json": APPLICATION | {"application_id": "x" * 201}}),
    "application_id to find": (f"GET {SCORE}?application_id={'x' * 201}", {}),
    "Idempotency-Key": (f"POST {SCORE}", {"json": APPLICATION, "headers": {"Idempotency-Key": "x" * 256}}),
    "outcome": (f"POST {OUTCOMES}", {"json": [{"application_id": "A1", "outcome": "x" * 501}]}),
    "label": (f"GET {TRAIN}/1/rules?label={'x' * 501}", {}),
    "version": (f"GET {TRAIN}/{2**31}", {}),
    "version to score with": (f"POST {SCORE}?version={2**31}", {"json": APPLICATION}),
    "job": (f"GET /v1/jobs/{2**31}", {}),
    "key": (f"DELETE /v1/keys/{2**31}", {}),
    "wait": (f"PUT {UPLOAD}?wait=301", TABLE),
    "header_row": (f"PUT {UPLOAD}?header_row=1001", {"content": "title\n" * 1000 + "a,b\n1,2\n"}),
    "type": (f"PUT {UPLOAD}?{'&'.join(['type=a:text'] * 2001)}", TABLE),
    "missing": (f"PUT {UPLOAD}?{'&'.join(['missing=x'] * 101)}", TABLE),
    "encoding": (f"PUT {UPLOAD}?encoding={'x' * 41}", TABLE),
    "cursor": (f"GET /v1/datasets?cursor={'x' * 201}", {}),
    **{
        f"limit of {path}": (f"GET {path}?limit=1001", {})
        for path in (
            "/v1/datasets",
            APPEND,
            "/v1/models",
            TRAIN,
            f"{MODEL}/history",
            SCORE,
            "/v1/jobs",
            "/v1/keys",
        )
    },
}


@cases(PARAMETERS)
def test_a_parameter_past_its_limit_is_refused(api, case):
    route, request = case
    refusal(api.request(*route.split(), **request), 422)


def test_a_request_id_past_its_limit_is_replaced(api):
    given = ["x" * 100, "x" * 101]
    echoed = [api.get("/healthz", headers={"X-Request-Id": each}).headers["x-request-id"] for each in given]
    assert [each in given for each in echoed] == [True, False]


def test_distances_are_refused_past_a_thousand_records(api):
    version = api.train("loans", **CREDIT, algorithm="knn", preset="textbook", features=["home"])
    refusal(api.get(f"/v1/models/{version['model']}/versions/1/distances"), 409, "too_many_records")
    answer = api.score(version["model"], EXAMPLE_APPLICANT, explain=True)
    assert len(answer["neighbours"]) == 100


def test_an_answer_lists_only_so_much_of_what_was_wrong(api):
    strangers = dict.fromkeys(["x" * 100_000, *names(40_000)], 1)
    refused = api.post("/v1/keys", json=strangers)
    assert (len(refusal(refused, 422)["errors"]), len(refused.content) < 10_000) == (20, True)
    assert len(api.score("risk", EXAMPLE_APPLICANT | strangers, dry_run=True)["warnings"]) == 20
    receipt = api.report_outcomes("risk", dict.fromkeys(names(1001), "repaid"))
    assert (receipt["unmatched_count"], len(receipt["unmatched"])) == (1001, 1000)


@pytest.mark.parametrize("path", [BATCH, INFER, pytest.param(OUTCOMES, marks=pytest.mark.soak)])
def test_four_heavy_requests_run_and_sixty_four_wait(capped, api, path):
    row = EXAMPLE_APPLICANT | {"application_id": "A1", "outcome": "repaid"}
    body = json.dumps(tensors()).rjust(4 * MIB).encode() if path == INFER else json.dumps([row])
    with (
        closing(Database(Settings(database_url=capped.database_url))) as database,
        ThreadPoolExecutor(70) as pool,
    ):
        with database.write():
            replies = [pool.submit(api.post, path, content=body) for _ in range(70)]
            shed = wait_until(lambda: len(done := [each for each in replies if each.done()]) >= 2 and done)
        assert ["Too many heavy requests" in reply.result().text for reply in shed] == [True, True]
        assert sorted(reply.result().status_code for reply in replies) == [200] * 68 + [503] * 2
