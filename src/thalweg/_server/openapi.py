"""The OpenAPI description, made from the model's columns and the answers that it gives."""

from typing import Any

import msgspec
import pyarrow as pa

from thalweg import __version__
from thalweg._answers.options import AnswerOptions
from thalweg._server.requests import MOST_ROWS
from thalweg._server.served import ServedModel

Schema = dict[str, Any]

_CELLS: dict[str, Schema] = {
    "text": {"type": ["string", "null"], "description": "Text"},
    "number": {"type": ["number", "string", "null"], "description": "A number"},
    "category": {"type": ["string", "number", "boolean", "null"], "description": "A category"},
    "date": {"type": ["string", "null"], "description": "A date", "examples": ["2024-03-31"]},
}
_NOTES = {"type": "array", "items": {"type": "string"}, "description": "On cells that were spelled otherwise"}
_ERROR = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {"type": "string"},
        "row": {"type": "integer", "description": "Counted from 1"},
        "column": {"type": "string"},
    },
}


def describe(served: ServedModel, most_bytes: int) -> Schema:
    cells = {column.name: _CELLS[column.role] for column in served.reader.used}
    forms = [
        {"type": "object", "required": list(cells), "properties": cells},
        {"type": "array", "description": "The cells, in the order of the columns"},
        *[{"type": "string"}] * served.reader.one_text,
    ]
    options = msgspec.json.schema(AnswerOptions)["$defs"]["AnswerOptions"]["properties"]
    for name, option in options.items():
        if option.get("type") == "boolean":
            option["type"] = ["boolean", "null"]
        option["default"] = getattr(served.defaults, name)
    rows = {"type": "array", "maxItems": MOST_ROWS, "items": {"anyOf": forms}}
    request = {"type": "object", "required": ["rows"], "properties": {"rows": rows, **options}}
    answers: Schema = {name: {} for name in served.kept} | {f.name: _of_type(f.type) for f in served.schema}
    predictions = {"type": "array", "items": {"type": "object", "properties": answers}}
    predict = {
        "operationId": "predict",
        "summary": "Predict each row, in order",
        "requestBody": {"required": True} | _json("The rows, and any options", request),
        "responses": {
            "200": _json(
                "An answer for each row",
                {"type": "object", "properties": {"predictions": predictions, "notes": _NOTES}},
            ),
            "400": _json("The body is not JSON", _ERROR),
            "413": _json(f"The body has over {most_bytes:,} bytes or {MOST_ROWS:,} rows", _ERROR),
            "422": _json("A row or an option cannot be used", _ERROR),
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": f"Thalweg: {served.model.labels.name or 'predictions'}", "version": __version__},
        "paths": {
            "/predict": {"post": predict},
            "/health": _get("health", "The server is ready"),
            "/metrics": _get("metrics", "Metrics in Prometheus's text format"),
        },
    }


def _of_type(kind: pa.DataType) -> Schema:
    if pa.types.is_list(kind):
        return {"type": "array", "items": _of_type(kind.value_type)}
    name = {pa.float64(): "number", pa.int64(): "integer", pa.bool_(): "boolean"}.get(kind, "string")
    return {"type": [name, "null"]}


def _json(description: str, schema: Schema) -> Schema:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def _get(name: str, description: str) -> Schema:
    return {"get": {"operationId": name, "responses": {"200": {"description": description}}}}
