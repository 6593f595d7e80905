"""msgspec structs that FastAPI can describe and return.

Answers are made by the thousand, and a struct costs a tenth of a Pydantic model to build and to encode.
"""

from functools import cache
from typing import Any, get_args

import msgspec
from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, create_model
from pydantic_core import CoreSchema

to_json = msgspec.json.Encoder(enc_hook=lambda model: model.model_dump(exclude_unset=True)).encode


class Output(msgspec.Struct, gc=False):
    """A field whose type includes `UnsetType` is left out of the JSON until it is set."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        return handler.generate_schema(_as_model(cls))


@cache
def _as_model(struct: type[Output]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for field in msgspec.structs.fields(struct):
        is_optional = field.default is msgspec.UNSET
        fields[field.name] = (get_args(field.type)[0], None) if is_optional else (field.type, ...)
    config = ConfigDict(from_attributes=True)
    return create_model(struct.__name__, __doc__=struct.__doc__, __config__=config, **fields)
