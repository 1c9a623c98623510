"""Parsing of HTML form bodies. Only a small one may be parsed in the API process."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from pydantic import BaseModel
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from api_schemas.problems import make_field_error
from api_schemas.validation import convert_validation_errors

_MAX_PARTS = 50
_MAX_FILENAME_LENGTH = 255
# The API takes a list for these, and a form offers one column.
_LIST_FIELDS = ("by", "keep")


@dataclass(frozen=True)
class Upload:
    """A multipart form with the part `file`."""

    file: bytes
    filename: str | None
    fields: dict[str, Any]
    """The other parts that are not empty."""

    def require_file(self) -> bytes:
        if not self.file:
            detail = "No file was chosen, or it is empty. Choose a table file."
            raise make_field_error("/file", detail)
        return self.file

    def parse_query[Query: BaseModel](self, query_type: type[Query]) -> Query:
        """Validate the fields as the query of an API route."""
        fields = self.fields
        if "filename" in query_type.model_fields:
            fields = fields | {"filename": self.filename}
        with convert_validation_errors():
            return query_type.model_validate(fields)


def parse_fields(body: bytes) -> list[tuple[str, str]]:
    """Return the non-empty fields of a URL-encoded form, with CRLF normalized to LF."""
    return parse_qsl(body.decode(errors="replace").replace("%0D%0A", "%0A"))


def parse_upload(body: bytes, content_type: str) -> Upload:
    file, filename, fields = b"", None, dict[str, Any]()
    for disposition, content in _parse_multipart(body, content_type):
        parameters = parse_options_header(disposition)[1]
        name = parameters.get(b"name", b"").decode(errors="replace")
        if name == "file":
            filename = parameters.get(b"filename", b"").decode(errors="replace")
            file, filename = content, filename[:_MAX_FILENAME_LENGTH] or None
        elif content:
            text = content.decode(errors="replace")
            fields[name] = [text] if name in _LIST_FIELDS else text
    return Upload(file, filename, fields)


def _parse_multipart(body: bytes, content_type: str) -> list[tuple[bytes, bytes]]:
    """Return each part's `Content-Disposition` and content."""
    headers: list[bytearray] = []
    contents: list[list[memoryview]] = []

    def begin_part() -> None:
        headers.append(bytearray())
        contents.append([])
        if len(headers) > _MAX_PARTS:
            raise FormParserError

    callbacks: Any = {
        "on_part_begin": begin_part,
        "on_header_value": lambda data, start, end: headers[-1].extend(data[start:end]),
        "on_header_end": lambda: headers[-1].extend(b"\n"),
        "on_part_data": lambda data, start, end: contents[-1].append(memoryview(data)[start:end]),
    }
    try:
        MultipartParser(parse_options_header(content_type)[1][b"boundary"], callbacks).write(body)
    except FormParserError, KeyError:
        detail = "The body is not a valid multipart form. API clients post tables to /v1/datasets."
        raise make_field_error("", detail) from None
    return [
        (value, b"".join(content))
        for values, content in zip(headers, contents, strict=True)
        for value in bytes(values).split(b"\n")
        if value.startswith(b"form-data")
    ]
