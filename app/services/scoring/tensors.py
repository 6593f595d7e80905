"""Between the Open Inference Protocol's tensors and our applicants and answers."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from math import isnan
from typing import Any

import orjson
from pydantic import ValidationError

from app.errors import InvalidError, TooLargeError
from app.schemas.common import invalid_request
from app.schemas.inference import InferenceRequest, InferenceResponse, ModelMetadata, Tensor, TensorMetadata
from app.services.scoring.scorer import Serving
from app.store.types import to_json

_MAX_ROWS = 5000
# A name is sent once and logged with every row, so a small request could fill the memory.
_MAX_NAME_BYTES = 32 * 2**20
_CREDIT_OUTPUTS = {"decision": "BYTES", "probability_bad": "FP64", "score": "INT64", "reasons": "BYTES"}
_COMMON_OUTPUTS = dict.fromkeys(["label", "probabilities", "warnings", "id", "application_id"], "BYTES")
_SINGLE = struct.Struct("f")


def parse(body: bytes) -> InferenceRequest:
    try:
        return InferenceRequest.model_validate_json(body)
    except ValidationError as error:
        raise invalid_request(error) from None


def applicants(request: InferenceRequest) -> list[dict[str, object]]:
    if sum(len(orjson.dumps(each.name)) * len(each.data) for each in request.inputs) > _MAX_NAME_BYTES:
        raise TooLargeError(
            "too_many_cells",
            f"Repeated for each row, the inputs' names pass {_MAX_NAME_BYTES:,} bytes. Send fewer rows.",
        )
    columns = {tensor.name: _cells(tensor) for tensor in request.inputs}
    if len(columns) < len(request.inputs) or len(set(map(len, columns.values()))) > 1:
        raise InvalidError("invalid_tensor", "The inputs must have different names and the same length.")
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def metadata(serving: Serving) -> ModelMetadata:
    inputs = {
        each.name: "FP64" if each.is_number else "BYTES" for each in serving.profile.features_in_file_order
    }
    return ModelMetadata(
        name=serving.name,
        versions=[str(serving.number)],
        platform=f"loanleaf_{serving.model.algorithm}",
        inputs=_described(inputs),
        outputs=_described(_outputs(serving)),
    )


def wanted_outputs(request: InferenceRequest, serving: Serving) -> dict[str, str]:
    """Names and datatypes."""
    offered = _outputs(serving)
    names = [output.name for output in request.outputs] if request.outputs else list(offered)
    if not offered.keys() >= set(names):
        raise InvalidError("unknown_output", f"This model's outputs are: {', '.join(offered)}.")
    return {name: offered[name] for name in names}


def response(
    request: InferenceRequest, serving: Serving, outputs: dict[str, str], answers: Sequence[dict[str, Any]]
) -> InferenceResponse:
    tensors = [
        Tensor(
            name=name,
            datatype=datatype,
            shape=[len(answers)],
            data=[_element(each[name]) for each in answers],
        )
        for name, datatype in outputs.items()
    ]
    return InferenceResponse(
        id=request.id, model_name=serving.name, model_version=str(serving.number), outputs=tensors
    )


def _outputs(serving: Serving) -> dict[str, str]:
    return _CREDIT_OUTPUTS | _COMMON_OUTPUTS if serving.policy else _COMMON_OUTPUTS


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
    if isinstance(value, list | dict):
        return to_json(value)
    return "" if value is None else value
