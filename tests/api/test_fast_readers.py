"""The fast readers of JSON and of columns give what the binder gives, row by row."""

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from app.core.serving.binding import ApplicantError
from app.demo import EXAMPLE_APPLICANT
from app.errors import InvalidError
from app.importing import ColumnChunk
from app.schemas.scoring import VersionChoice
from app.services.scoring.applicants import bind
from app.services.scoring.file_rows import RowReader
from app.services.scoring.model_cache import ModelCache
from tests.harness.client import QUICK

RULE = {
    "when": "age < 18 OR NOT insured OR trade = 'mining'",
    "then": "refer",
    "code": "R",
    "text": "A check.",
}
USUAL = EXAMPLE_APPLICANT | {"application_id": "A-1", "age": 30, "insured": True, "trade": "retail"}
ABSENT = object()
ODD = [
    None,
    "",
    " ",
    "NA",
    "rent",
    " RENT ",
    "yes",
    "12",
    "1e3",
    "A 1",
    0,
    1,
    -0.0,
    -500,
    36,
    1.5,
    5e6,
    2**70,
    True,
    [1],
]
CHANGES = st.dictionaries(
    st.sampled_from([*USUAL, "loan_id", "Income", "other", 'a "b"']),
    st.sampled_from([ABSENT, *ODD]),
    max_size=2,
)
APPLICANTS = CHANGES.map(
    lambda change: {name: cell for name, cell in (USUAL | change).items() if cell is not ABSENT}
)
quickly = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module", params=["plain", "rules and derived fields"])
def scorer(request, server, loans):
    is_plain = request.param == "plain"
    model = server.api.train(loans, **QUICK, derived={} if is_plain else {"share": "amount / income"})[
        "model"
    ]
    server.api.promote(model, 1, policy={"rules": [] if is_plain else [RULE]})
    return ModelCache(server.store).current(model, VersionChoice())


def known(scorer, applicant):
    return {
        name: cell
        for name, cell in applicant.items()
        if name in scorer.binder.formats or name not in ("age", "insured", "trade")
    }


def content(applicants):
    rows, warnings = map(list, applicants.rows), map(list, applicants.warnings)
    return list(zip(applicants.numbers, applicants.ids, rows, warnings, strict=True)), applicants.failures


@quickly
@given(applicants=st.lists(APPLICANTS, min_size=1, max_size=4))
def test_a_json_batch_is_read_as_the_binder_reads_it(scorer, applicants):
    sent = [
        orjson.dumps(
            {name: float(cell) if cell == 2**70 else cell for name, cell in known(scorer, each).items()}
        )
        for each in applicants
    ]
    if fast := scorer.json_reader.read(list(map(Raw, sent))):
        assert content(fast) == content(RowReader(scorer, {}, None).read(list(map(orjson.loads, sent)), 1))


def test_the_usual_json_batch_takes_the_fast_reader(scorer):
    assert scorer.json_reader.read([Raw(orjson.dumps(known(scorer, USUAL)))]).rows


@quickly
@given(applicant=APPLICANTS)
def test_one_applicant_is_read_as_the_binder_reads_it(scorer, applicant):
    fields = {name: str(cell) if cell == 2**70 else cell for name, cell in known(scorer, applicant).items()}
    fields.pop("application_id", None)
    try:
        row, warnings, _ = bind(fields, scorer.binder)
    except ApplicantError:
        with pytest.raises(InvalidError):
            scorer.json_reader.read_one(Raw(orjson.dumps(fields)))
    else:
        fast = scorer.json_reader.read_one(Raw(orjson.dumps(fields)))
        assert (list(fast[0]), list(fast[1])) == (list(row), warnings)


@quickly
@given(applicants=st.lists(APPLICANTS, min_size=1, max_size=5))
def test_a_table_is_read_by_column_as_the_binder_reads_its_rows(scorer, applicants):
    names = tuple(applicants[0])
    columns = [["" if each.get(name) is None else str(each[name]) for each in applicants] for name in names]
    chunk, reader = ColumnChunk(len(applicants), names, columns, {}), RowReader(scorer, {}, None)
    by_column, by_row = reader.read_columns(chunk, 1, for_the_log=True), reader.read(chunk.records(), 1)
    assert (content(by_column), by_column.sent) == (content(by_row), by_row.sent)
