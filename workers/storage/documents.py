"""Job results and data set descriptions, as versioned JSON blobs."""

import msgspec
from pydantic import BaseModel

_FORMAT_VERSION = 2


def dump_document(document: BaseModel) -> bytes:
    content = msgspec.Raw(document.model_dump_json().encode())
    return msgspec.json.encode({"format": _FORMAT_VERSION, "content": content})


def load_document[Document: BaseModel](document_type: type[Document], blob: bytes) -> Document:
    """Read a blob of any format version. Added fields take their defaults."""
    fields = msgspec.json.decode(blob, type=dict[str, msgspec.Raw])
    if not 1 <= (version := int(bytes(fields["format"]))) <= _FORMAT_VERSION:
        raise ValueError(f"A stored document has the unknown format version {version}.")
    return document_type.model_validate_json(bytes(fields["content"]))
