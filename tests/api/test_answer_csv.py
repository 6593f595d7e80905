"""Answers are written as `csv.writer` would write them, but for the apostrophe before a formula."""

import csv
import io

from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.decision.decider import Reason
from app.schemas.answers import FailedRow, Prediction
from app.schemas.common import Failure
from app.services.scoring.answer_csv import AnswerCsv

FORMULAS = ["=1+1", " @a", "\t1", "-a,b", "\uff1d1"]
TEXTS = st.sampled_from([*FORMULAS, "-5", "+", "A-1"]) | st.text('aé,"\n \0', max_size=3)
PREDICTIONS = st.builds(
    Prediction,
    id=st.none(),
    application_id=st.none() | TEXTS | st.just("a\rb"),
    model=st.just("loans"),
    version=st.just(1),
    decision=st.sampled_from(["approve", "decline"]),
    probability_bad=st.floats(0, 1),
    score=st.integers(-5, 1000),
    policy=st.none(),
    label=TEXTS,
    probabilities=st.just({}),
    reasons=st.lists(st.builds(Reason, st.none(), st.none(), st.none(), TEXTS, TEXTS), max_size=5),
    row=st.integers(1, 9),
)
FAILURES = TEXTS.map(lambda text: FailedRow(1, None, Failure(code="invalid_row", detail=text)))


def cells_of(result, names):
    cells = {name: getattr(result, name, None) for name in names} | {"warnings": None}
    cells["error"] = cells["error"] and cells["error"].detail
    for rank, reason in enumerate(getattr(result, "reasons", ()), 1):
        cells |= {f"reason_{rank}": reason.code, f"reason_{rank}_text": reason.text}
    return [f"'{cells[name]}" if cells[name] in FORMULAS else cells[name] for name in names]


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(PREDICTIONS | FAILURES, max_size=4))
def test_the_file_is_what_the_csv_module_writes(results):
    file, expected = io.BytesIO(), io.StringIO()
    table = AnswerCsv(file, extra=["row"])
    names = file.getvalue().decode().strip().split(",")
    table.add(results)
    csv.writer(expected).writerows([names, *(cells_of(result, names) for result in results)])
    assert file.getvalue().decode() == expected.getvalue()
