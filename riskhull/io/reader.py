"""`read_table`: unpack a file, detect its format and dispatch to that format's reader."""

import os
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from pydantic import ValidationError

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.compression import DECOMPRESSORS, decompress, unzip
from riskhull.io.formats import FORMATS_HINT, Format, detect_binary_format, detect_text_format
from riskhull.io.options import ReadOptions
from riskhull.io.text import normalize_newlines, transcode_to_utf8
from riskhull.io.totals import drop_total_rows
from riskhull.tables.column import quote
from riskhull.tables.table import Table

Source = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[Any]

_LAYOUT_OPTIONS = {"header", "skip_lines", "decimal", "date_order"}
# Each format's reader, `(body, options) -> Table`, and the options that apply to it. Readers are
# imported on first use, because their libraries are slow to import.
_READERS: dict[Format, tuple[str, set[str]]] = {
    "CSV": ("csv:read_csv", {"separator", "encoding", *_LAYOUT_OPTIONS}),
    "xlsx": ("workbook:read_xlsx", {"sheet", *_LAYOUT_OPTIONS}),
    "xls": ("workbook:read_xls", {"sheet", *_LAYOUT_OPTIONS}),
    "ods": ("workbook:read_ods", {"sheet", *_LAYOUT_OPTIONS}),
    "Parquet": ("parquet:read_parquet", {"date_order"}),
    "zipped Parquet": ("parquet:read_zipped_parquet", {"date_order"}),
    "Stata": ("statistical:read_stata", {"encoding", "date_order"}),
    "SPSS": ("statistical:read_spss", {"encoding", "date_order"}),
    "SPSS portable": ("statistical:read_spss_portable", {"date_order"}),
    "SAS": ("statistical:read_sas", {"encoding", "date_order"}),
    "SAS transport": ("statistical:read_sas_transport", {"encoding", "date_order"}),
    "Arrow": ("arrow:read_arrow", {"date_order"}),
    "JSON": ("json:read_json", {"encoding", "date_order"}),
    "ARFF": ("arff:read_arff", {"encoding", "date_order"}),
    "LIBSVM": ("libsvm:read_libsvm", {"encoding"}),
}
_DETECTED_OPTIONS = ("separator", "sheet")
_MAX_COMPRESSION_LAYERS = 2


def read_table(
    source: Source,
    options: ReadOptions | None = None,
    /,
    *,
    defaults: ReadOptions | None = None,
    **overrides: Any,
) -> Table:
    """Read a table as the service reads an upload.

    The format is detected from the content: CSV, an Excel or OpenDocument workbook, Parquet,
    Arrow, JSON records, Stata, SPSS, SAS, ARFF or LIBSVM, each plain, compressed or alone in a zip
    file. Every option is detected when it is not given.

    Parameters
    ----------
    source : path, bytes or open file
        The file. A string is a path.
    options : ReadOptions, optional
        The options below as one object.
    defaults : ReadOptions, optional
        The options of an earlier file. They are used where they apply to this one.
    separator : {"comma", "semicolon", "tab", "pipe", "space"}, optional
        The field separator of a CSV file.
    decimal : {"point", "comma"}, optional
        The decimal separator. The other character is then the thousands separator.
    encoding : str, optional
        The text encoding, such as "cp1251".
    header : bool, optional
        Whether the first row names the columns. If not, they are x0, x1 and so on.
    skip_lines : int, optional
        The number of lines to skip before the table.
    date_order : {"day_first", "month_first"}, optional
        How to read a date such as 03/04/2024.
    sheet : str or int, optional
        Which sheet of a workbook to read: its name, or its number from 1.

    Returns
    -------
    Table
        The `X` of estimators and `Model.predict`. `X, y = table.split_target("price")`
        splits off the target, `table.describe()` says how each column was read, and
        `table.notices` what was skipped or assumed.

    Raises
    ------
    InputError
        If the file is damaged, exceeds a size limit or is ambiguous, or if an option does not
        apply to its format.
    """
    options = _merge_options(options or ReadOptions(), overrides)
    inherited = defaults.model_dump(exclude_none=True) if defaults else {}
    encoding = options.encoding or inherited.get("encoding")
    body, file_format, notices = unpack(_read_bytes(source, options.encoding), encoding)
    supported = {name: inherited[name] for name in _READERS[file_format][1] & inherited.keys()}
    given = options.model_dump(exclude_none=True)
    # This file may have another separator or sheet, so detection comes first for those.
    certain = {name: value for name, value in supported.items() if name not in _DETECTED_OPTIONS}
    try:
        table = read_content(body, file_format, ReadOptions(**certain | given))
    except InputError:
        if certain == supported:
            raise
        table = read_content(body, file_format, ReadOptions(**supported | given))
    table.notices += notices
    return table


def read_content(body: bytes, file_format: Format, options: ReadOptions) -> Table:
    """Read the result of `unpack`."""
    check_options(file_format, options)
    read = resolve_name(f"riskhull.io.{_READERS[file_format][0]}")
    return finish_table(read(body, options), options)


def check_options(file_format: Format, options: ReadOptions) -> None:
    for name in ReadOptions.model_fields:
        if getattr(options, name) is not None and name not in _READERS[file_format][1]:
            raise InputError(f"`{name}` does not apply to {file_format} files.", field=name)


def finish_table(table: Table, options: ReadOptions) -> Table:
    """Apply the limits, options and row filters that all formats share."""
    if not table.columns:
        raise InputError(f"The table is empty: it has no rows or no columns. {FORMATS_HINT}")
    table.read_options |= options.model_dump(exclude_none=True)
    limits.check_cell_length(max(map(len, table.names)), "of the header")
    for column in table.columns:
        max_length = max(map(len, column.categories), default=0)
        limits.check_cell_length(max_length, f"of {quote(column.name)}")
        column.date_order = options.date_order
    return drop_total_rows(table)


def _merge_options(options: ReadOptions, overrides: dict[str, Any]) -> ReadOptions:
    if not overrides:
        return options
    fields = ReadOptions.model_fields
    for name in overrides.keys() - fields.keys():
        raise InputError(f"Unknown option `{name}`. Use one of {', '.join(fields)}.", field=name)
    try:
        return ReadOptions(**{name: getattr(options, name) for name in fields} | overrides)
    except ValidationError as error:
        name, reason = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
        raise InputError(f"`{name}`: {reason}.", field=name) from None


def _read_bytes(source: Source, encoding: str | None) -> bytes:
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        _check_file_size(path.stat().st_size)
        return path.read_bytes()
    content = source if isinstance(source, bytes | bytearray | memoryview) else source.read()
    if isinstance(content, str) and encoding:
        raise InputError("`encoding` does not apply to a file opened as text.", field="encoding")
    return content.encode() if isinstance(content, str) else bytes(content)


def _check_file_size(n_bytes: int) -> None:
    if n_bytes > limits.MAX_BYTES:
        raise limits.TooLargeError(f"The file exceeds the limit of {limits.MAX_BYTES:,} bytes.")


def unpack(body: bytes, encoding: str | None) -> tuple[bytes, Format, list[Notice]]:
    """Remove any compression, convert text to UTF-8, and detect the format."""
    _check_file_size(len(body))
    notices: list[Notice] = []
    n_layers = 0
    while (file_format := detect_binary_format(body)) and file_format not in _READERS:
        if n_layers == _MAX_COMPRESSION_LAYERS:
            raise InputError("The file is compressed more than twice. Send it uncompressed.")
        n_layers += 1
        if file_format in DECOMPRESSORS:
            body = decompress(body, file_format)
        else:
            body, zip_notices = unzip(body)
            notices += zip_notices
    if not body:
        raise InputError("The file is empty. Send a table with a header and rows.")
    if file_format is None:
        body, encoding_notices = transcode_to_utf8(body, encoding)
        notices += encoding_notices
        if (file_format := detect_text_format(body)) != "JSON":
            body = normalize_newlines(body)
            file_format = detect_text_format(body)
    return body, file_format, notices
