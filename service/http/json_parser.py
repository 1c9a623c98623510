"""Parsing of JSON request bodies, with a JSON pointer to the first error.

msgspec decodes the rows, because pydantic is slow on them and continues after the first error.
"""

import codecs
import math
import re
from contextlib import suppress
from typing import Any

import msgspec
import pydantic_core
from msgspec.json import Decoder
from pydantic import BaseModel

from api_schemas.problems import ProblemError, make_field_error
from api_schemas.validation import convert_validation_errors, make_json_pointer
from riskhull.core.limits import MB, check_json_nesting, check_shape
from riskhull.core.result import Scalar

type JsonPath = tuple[str | int, ...]
type RawJson = bytes | msgspec.Raw

_MAX_OPTION_BYTES = MB
_MAX_FIELDS = 100
_OBJECT_DECODER = Decoder(dict[str, msgspec.Raw] | None)
_ARRAY_DECODER = Decoder(list[msgspec.Raw] | None)
_TARGET_DECODER = Decoder(list[Scalar] | None)
_ANY_DECODER = Decoder()
_ROW_DECODERS: dict[str, Decoder[Any]] = {
    "X": Decoder(list[Scalar]),
    # A record may have nested values under keys that the model does not use.
    "records": Decoder(dict[str, Any]),
}
# Valid JSON numbers that overflow, so that the decoder reports their location.
_OVERFLOW_LITERALS = {"NaN": "1e9991", "Infinity": "1e9992"}
_ERROR_LOCATION = re.compile(r" - at `\$(?:\[(\d+)\])?.*`$")
_NULL_HINT = "Use null for a missing value."


def parse_json[Schema: BaseModel](
    body: bytes, schema: type[Schema], *, unknown_field_hint: str = "", keep_rows: bool = True
) -> Schema:
    """With `keep_rows=False`, rows are validated and discarded, which needs little memory."""
    body = body.removeprefix(codecs.BOM_UTF8)
    check_json_nesting(body)
    try:
        fields = _decode_object(body, (), keep_rows)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        _reject_non_finite(body)
        raise make_field_error("", f"The body must be one JSON object in UTF-8. {error}.") from None
    with convert_validation_errors(unknown_field_hint):
        return schema.model_validate(fields)


def _decode_object(raw: RawJson, path: JsonPath, keep_rows: bool) -> dict[str, Any] | None:
    fields = _decode_value(_OBJECT_DECODER, raw, path)
    if fields is None:
        return None
    if len(fields) > _MAX_FIELDS:
        detail = f"The object has {len(fields):,} fields, over the limit of {_MAX_FIELDS} fields."
        raise make_field_error(make_json_pointer(*path), detail)
    return {name: _decode_field(value, (*path, name), keep_rows) for name, value in fields.items()}


def _decode_field(raw: msgspec.Raw, path: JsonPath, keep_rows: bool) -> Any:
    if path == ("data",):
        return _decode_object(raw, path, keep_rows)
    if path[-1] in _ROW_DECODERS:
        return _decode_rows(raw, path, keep_rows)
    if path[-1] == "y":
        return _decode_value(_TARGET_DECODER, raw, path)
    if len(raw) > _MAX_OPTION_BYTES:
        detail = f"This field exceeds the limit of {_MAX_OPTION_BYTES:,} bytes."
        raise make_field_error(make_json_pointer(*path), detail, kind="too-large")
    return _decode_value(_ANY_DECODER, raw, path)


def _decode_rows(raw: msgspec.Raw, path: JsonPath, keep_rows: bool) -> list[Any] | None:
    rows = _decode_value(_ARRAY_DECODER, raw, path)
    if not rows:
        return rows
    decoder = _ROW_DECODERS[str(path[-1])]
    n_columns = len(_decode_value(decoder, rows[0], (*path, 0)))
    check_shape(len(rows), n_columns)
    for index, row in enumerate(rows):
        try:
            values = decoder.decode(row)
        except msgspec.ValidationError as error:
            raise _convert_decode_error(error, row, (*path, index)) from None
        if len(values) != n_columns and isinstance(values, list):
            detail = f"Row {index + 1} has {len(values)} values, but row 1 has {n_columns}."
            raise make_field_error(make_json_pointer(*path, index), f"{detail} {_NULL_HINT}")
        if keep_rows:
            rows[index] = values
    return rows if keep_rows else []


def _decode_value(decoder: Decoder[Any], raw: RawJson, path: JsonPath) -> Any:
    try:
        return decoder.decode(raw)
    except msgspec.ValidationError as error:
        raise _convert_decode_error(error, raw, path) from None


def _convert_decode_error(error: Exception, raw: RawJson, path: JsonPath) -> ProblemError:
    location, message = _ERROR_LOCATION.search(str(error)), _ERROR_LOCATION.sub("", str(error))
    subpath: JsonPath = (location[1],) if location and location[1] else ()
    if message != "Number out of range":
        pointer = make_json_pointer(*path, *subpath)
        return make_field_error(pointer, f"`{pointer[1:] or 'body'}`: {message}.")
    # msgspec does not report which key of an object holds the number.
    if len(raw) <= _MAX_OPTION_BYTES:
        with suppress(ValueError):
            subpath = _find_non_finite(pydantic_core.from_json(bytes(raw))) or subpath
    pointer = make_json_pointer(*path, *subpath)
    for token, literal in _OVERFLOW_LITERALS.items():
        pointer = pointer.replace(literal, token)
    detail = f"`{pointer[1:]}` is NaN or Infinity, which is not valid JSON. {_NULL_HINT}"
    return make_field_error(pointer, detail)


def _reject_non_finite(body: bytes) -> None:
    """Raise an error that points at the first NaN or Infinity, which Python clients often send."""
    substituted = body
    for token, literal in _OVERFLOW_LITERALS.items():
        substituted = substituted.replace(token.encode(), literal.encode())
    if substituted != body:
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            _decode_object(substituted, (), keep_rows=False)


def _find_non_finite(value: Any) -> JsonPath | None:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if (subpath := _find_non_finite(item)) is not None:
                return (key, *subpath)
    return () if isinstance(value, float) and not math.isfinite(value) else None
