"""The JSON Schema of an applicant."""

from typing import Any

from app.core.serving.inputs import InputField
from app.services.scoring.scorer import Scorer

_MAX_CATEGORY_EXAMPLES = 50


def input_schema(scorer: Scorer) -> dict[str, Any]:
    fields = scorer.fields_in_file_order
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"An applicant for version {scorer.number} of {scorer.name}",
        "type": "object",
        "properties": {field.name: _property(field) for field in fields},
        "required": [field.name for field in fields if field.required],
        "examples": [{field.name: field.seen.example if field.seen else None for field in fields}],
    }


def _property(field: InputField) -> dict[str, Any]:
    is_number, unit = field.format.type == "number", field.format.unit
    kind = f"A number, in {unit}" if is_number and unit else f"A {field.format.type}"
    described: dict[str, Any] = {"type": ["number" if is_number else "string", "null"]}
    if is_number:
        described["unit"] = unit
    if not (feature := field.seen):
        if field.is_flag:
            kind, described["type"] = "True or false", ["boolean", "string", "null"]
        return described | {"description": f"{kind}, for a rule or a derived field.", "examples": []}
    note = "" if feature.blanks else " Training had no blanks here, so null gives a warning."
    if not field.required:
        note = " It has no effect on the score, and may be left out."
    examples = [feature.example] if is_number else feature.categories[:_MAX_CATEGORY_EXAMPLES]
    return described | {"description": f"{kind}.{note}", "examples": examples}
