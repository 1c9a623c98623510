"""The input and output files of a command. An output file appears only when it is complete."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from riskhull.core.errors import InputError
from workers.predictions.files import FileFormat

STANDARD_STREAM = Path("-")
_TABLE_FORMATS: dict[str, FileFormat] = {
    "": "csv",
    ".csv": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
}


def get_table_format(path: Path) -> FileFormat:
    if (table_format := _TABLE_FORMATS.get(path.suffix.lower())) is None:
        raise InputError(f"--output must end with .csv or .parquet, but got '{path}'.")
    return table_format


def check_distinct_paths(inputs: list[Path | None], outputs: list[Path | None]) -> None:
    """Raise `InputError` if an output would overwrite an input or another output."""
    used = {path.resolve() for path in inputs if path not in (None, STANDARD_STREAM) and path}
    for path in outputs:
        if path is not None and path != STANDARD_STREAM:
            if path.resolve() in used:
                raise InputError(f"The command already uses '{path}'. Choose another output file.")
            used.add(path.resolve())


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a seekable file. Standard input or a pipe is first copied to a temporary file."""
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD_STREAM else stack.enter_context(path.open("rb"))
        if not file.seekable():
            shutil.copyfileobj(file, copy := stack.enter_context(tempfile.TemporaryFile()))
            copy.seek(0)
            file = copy
        yield file


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file, whose content goes to `path` if the block raises nothing."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"The output '{path}' must be a file path in an existing directory.")
    if path == STANDARD_STREAM or (path.exists() and not path.is_file()):
        # A device or a pipe must be written to, not replaced.
        with tempfile.TemporaryFile() as file, ExitStack() as stack:
            yield file
            file.seek(0)
            is_stdout = path == STANDARD_STREAM
            stream = sys.stdout.buffer if is_stdout else stack.enter_context(path.open("wb"))
            shutil.copyfileobj(file, stream)
            stream.flush()
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".riskhull-") as directory:
        temporary_path = Path(directory) / path.name
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
