"""Between the Open Inference Protocol's tensors and our applicants and answers."""

import struct
from collections.abc import Generator
from contextlib import suppress
from math import isnan
from typing import Any, get_type_hints

import orjson
from pydantic import ValidationError

from app.errors import InvalidError, TooLargeError
from app.schemas.answers import Answer
from app.schemas.common import invalid_request
from app.schemas.inference import InferenceRequest, InferenceResponse, ModelMetadata, Tensor, TensorMetadata
from app.schemas.structs import to_json
from app.services.scoring.applicants import Applicants
from app.services.scoring.entrance import ScoringRequest, ScoringService
from app.services.scoring.file_rows import RowReader
from app.services.scoring.scorer import Scorer

_MAX_ROWS = 5000
# A name is sent once and logged with every row, so a small request could fill the memory.
_MAX_NAME_BYTES = 32 * 2**20
_DATATYPES: dict[object, str] = {float | None: "FP64", int | None: "INT64"}
_TYPES = get_type_hints(Answer)
_FIRST = ("decision", "probability_bad", "score", "reasons")
# All that a plain classifier has.
_COMMON = ("label", "probabilities", "warnings", "id", "application_id")
# Any other field of an answer follows, but for those that are the same for a whole request.
_CREDIT = [
    field
    for field in dict.fromkeys([*_FIRST, *_COMMON, *Answer.__struct_fields__])
    if field not in ("model", "version", "policy")
]
_SINGLE = struct.Struct("f")


async def infer(scoring: ScoringService, request: ScoringRequest, body: bytes) -> InferenceResponse:
    """The protocol cannot fail one row alone: it gives every answer, or an error with nothing stored."""
    answers: list[Any] = []
    outputs: dict[str, str] = {}
    version = 0

    def read(scorer: Scorer) -> Generator[Applicants, None, None]:
        nonlocal outputs, version
        outputs, version = _wanted_outputs(sent, scorer), scorer.number
        applicants = RowReader(scorer, {}, None).read(records, 1)
        for failed in applicants.failures:
            raise InvalidError(failed.error.code, f"Row {failed.row}: {failed.error.detail}")
        yield applicants

    sent = _parse(body)
    records = _records(sent)
    await scoring.score_many(request, read, answers.extend)
    tensors = [
        Tensor(
            name=name,
            datatype=datatype,
            shape=[len(answers)],
            data=[_element(getattr(each, name)) for each in answers],
        )
        for name, datatype in outputs.items()
    ]
    return InferenceResponse(
        id=sent.id, model_name=request.model, model_version=str(version), outputs=tensors
    )


def metadata(scorer: Scorer) -> ModelMetadata:
    fields = scorer.fields_in_file_order
    return ModelMetadata(
        name=scorer.name,
        versions=[str(scorer.number)],
        platform=f"loanleaf_{scorer.model.algorithm}",
        inputs=_described(
            {each.name: "FP64" if each.format.type == "number" else "BYTES" for each in fields}
        ),
        outputs=_described(_outputs(scorer)),
    )


def _parse(body: bytes) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate_json(body)
    except ValidationError as error:
        raise invalid_request(error) from None


def _records(request: InferenceRequest) -> list[dict[str, object]]:
    if sum(len(orjson.dumps(each.name)) * len(each.data) for each in request.inputs) > _MAX_NAME_BYTES:
        raise TooLargeError(
            "too_many_cells",
            f"Repeated for each row, the inputs' names pass {_MAX_NAME_BYTES:,} bytes. Send fewer rows.",
        )
    columns = {tensor.name: _cells(tensor) for tensor in request.inputs}
    if len(columns) < len(request.inputs) or len(set(map(len, columns.values()))) > 1:
        raise InvalidError("invalid_tensor", "The inputs must have different names and the same length.")
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _wanted_outputs(request: InferenceRequest, scorer: Scorer) -> dict[str, str]:
    offered = _outputs(scorer)
    names = [output.name for output in request.outputs] if request.outputs else list(offered)
    if not offered.keys() >= set(names):
        raise InvalidError("unknown_output", f"This model's outputs are: {', '.join(offered)}.")
    return {name: offered[name] for name in names}


def _outputs(scorer: Scorer) -> dict[str, str]:
    """Names and datatypes."""
    return {
        field: _DATATYPES.get(_TYPES[field], "BYTES") for field in (_CREDIT if scorer.policy else _COMMON)
    }


def _described(datatypes: dict[str, str]) -> list[TensorMetadata]:
    return [TensorMetadata(name=name, datatype=datatype, shape=[-1]) for name, datatype in datatypes.items()]


def _cells(tensor: Tensor) -> list[object]:
    rows = len(tensor.data)
    if rows > _MAX_ROWS:
        raise TooLargeError("too_many_rows", f"A tensor may have at most {_MAX_ROWS:,} rows.")
    if tensor.shape not in ([rows], [rows, 1]):
        raise InvalidError(
            "invalid_tensor", f"`{tensor.name}` has {rows} values, so its shape is [{rows}] or [{rows}, 1]."
        )
    cells = [cell[0] if type(cell) is list and len(cell) == 1 else cell for cell in tensor.data]
    narrow = tensor.datatype == "FP32"
    return [
        cell if type(cell) is not float else None if isnan(cell) else _meant(cell) if narrow else cell
        for cell in cells
    ]


def _meant(number: float) -> float:
    """0.1 arrives from a 32-bit tensor as 0.10000000149, which a threshold could tell apart from 0.1."""
    with suppress(OverflowError):
        if _SINGLE.pack(short := float(f"{number:.7g}")) == _SINGLE.pack(number):
            return short
    return number


def _element(value: object) -> object:
    """A tensor holds neither nulls nor objects."""
    if isinstance(value, list | tuple | dict):
        return to_json(value).decode()
    return "" if value is None else value
