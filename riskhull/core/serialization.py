"""The model file: a zip of one versioned JSON document and the `.npy` arrays that it references."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    TypeAdapter,
    ValidationInfo,
)
from scipy.sparse import csr_array

from riskhull.core.errors import ModelFileError

FORMAT_VERSION = 3
_DOCUMENT_NAME = "model.json"
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    RuntimeError,
    TypeError,
    ValueError,
)

type Document = dict[str, Any]
"""A JSON object. An array in it is the name of a `.npy` member or, once migrated, the array."""
type ArrayLoader = Callable[[str], np.ndarray]
type Migrations = dict[int, Callable[[Document, ArrayLoader], Document]]
"""For each earlier format version, the function that converts a document to the next one."""


def _write_array(array: np.ndarray, info: SerializationInfo) -> str:
    """Name the member by a hash of its content, so that equal arrays are stored once."""
    archive: zipfile.ZipFile = info.context  # type: ignore[assignment]
    digest = hashlib.sha256(f"{array.dtype}{array.shape}{array.flags.fnc}".encode())
    digest.update(array.ravel("A").data)
    name = f"{digest.hexdigest()[:20]}.npy"
    if name not in archive.NameToInfo:
        with archive.open(name, "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
    return name


def _read_array(value: Any, info: ValidationInfo) -> np.ndarray:
    return value if isinstance(value, np.ndarray) else info.context(value)  # type: ignore[misc]


Array = Annotated[
    np.ndarray, PlainValidator(_read_array), PlainSerializer(_write_array, when_used="json")
]


def _write_sparse(matrix: csr_array, info: SerializationInfo) -> list[str]:
    parts = matrix.data, matrix.indices, matrix.indptr, np.array(matrix.shape)
    return [_write_array(part, info) for part in parts]


def _read_sparse(value: Any, info: ValidationInfo) -> csr_array:
    if isinstance(value, csr_array):
        return value
    *parts, shape = (_read_array(name, info) for name in value)
    return csr_array(tuple(parts), shape=tuple(shape))


SparseArray = Annotated[
    csr_array, PlainValidator(_read_sparse), PlainSerializer(_write_sparse, when_used="json")
]


class Serializable(BaseModel):
    """An immutable value whose fields are JSON values, arrays or other `Serializable`s."""

    model_config = ConfigDict(frozen=True, extra="forbid")


_get_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def serialize(value: object) -> bytes:
    """Write a `Serializable`, or a dataclass with the same field types, as a zip file."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        content = _get_adapter(type(value)).dump_python(value, mode="json", context=archive)
        document = json.dumps({"format_version": FORMAT_VERSION, "model": content})
        # A bare ZipInfo has a fixed timestamp, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), document)
    return buffer.getvalue()


def deserialize[Value](value_type: type[Value], content: bytes) -> Value:
    """Read a file of `serialize`. Earlier formats need a `value_type.migrations` attribute."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:

            @cache
            def load_array(name: str) -> np.ndarray:
                return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)

            document = json.loads(archive.read(_DOCUMENT_NAME))
            version, value = document["format_version"], document.get("model")
            if version <= FORMAT_VERSION:
                for old_version in range(version, FORMAT_VERSION):
                    value = getattr(value_type, "migrations", {})[old_version](value, load_array)
                return _get_adapter(value_type).validate_python(value, context=load_array)
    except _CORRUPTION_ERRORS as error:
        raise ModelFileError(
            "This is not a whole Riskhull model file. Export the model again."
        ) from error
    raise ModelFileError(
        f"The model file has format {version}, and this release reads up to {FORMAT_VERSION}. "
        "Upgrade Riskhull."
    )
