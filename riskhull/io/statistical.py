"""Stata, SPSS and SAS files, which pyreadstat reads."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyreadstat

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.io.options import ReadOptions
from riskhull.parsing.numbers import format_number
from riskhull.tables.column import Column
from riskhull.tables.sources import as_column
from riskhull.tables.table import Table

# Rows are read in blocks, because the header need not state their number or their size.
_BLOCK_CELLS = 5_000_000


def read_stata(body: bytes, options: ReadOptions) -> Table:
    return _read_file(pyreadstat.read_dta, "Stata", body, options)


def read_spss(body: bytes, options: ReadOptions) -> Table:
    return _read_file(pyreadstat.read_sav, "SPSS", body, options)


def read_spss_portable(body: bytes, options: ReadOptions) -> Table:
    return _read_file(pyreadstat.read_por, "SPSS portable", body, options)


def read_sas(body: bytes, options: ReadOptions) -> Table:
    return _read_file(pyreadstat.read_sas7bdat, "SAS", body, options)


def read_sas_transport(body: bytes, options: ReadOptions) -> Table:
    return _read_file(pyreadstat.read_xport, "SAS transport", body, options)


def _read_file(
    read: Callable[..., Any], file_format: str, body: bytes, options: ReadOptions
) -> Table:
    encoding = {"encoding": options.encoding} if options.encoding else {}

    def read_block(**kwargs: Any) -> Any:
        try:
            return read(io.BytesIO(body), output_format="dict", **encoding, **kwargs)
        except (
            pyreadstat.ReadstatError,
            pyreadstat.PyreadstatError,
            ValueError,
            OverflowError,
        ) as error:
            hint = " Set `encoding`." if "cod" in str(error) else ""
            message = f"The {file_format} file cannot be read ({str(error)[:200]}).{hint}"
            raise InputError(message) from error

    metadata = read_block(metadataonly=True)[1]
    names = metadata.column_names
    limits.check_shape(metadata.number_rows or 0, len(names))
    row_bytes = max(sum(metadata.variable_storage_width.values()), 1)
    block_rows = max(min(_BLOCK_CELLS // (len(names) + 1), limits.MAX_BYTES // 8 // row_bytes), 1)
    cells: dict[str, list[Any]] = {name: [] for name in names}
    n_rows = n_characters = 0
    while names and n_rows % block_rows == 0:
        if n_rows and n_rows == metadata.number_rows:
            break
        block = read_block(row_offset=n_rows, row_limit=block_rows)[0]
        if not (n_block_rows := len(block[names[0]])):
            break
        n_rows += n_block_rows
        limits.check_shape(n_rows, len(names))
        for name, values in block.items():
            cells[name].extend(values)
            if metadata.readstat_variable_types[name] == "string":
                n_characters += sum(map(len, filter(None, values)))
        limits.check_expanded_size(n_characters)
    labels = metadata.variable_value_labels
    return Table([_build_column(name, cells.pop(name), labels.get(name)) for name in names])


def _build_column(name: str, cells: list[Any], labels: dict[Any, str] | None) -> Column:
    column = as_column(cells, name, field="X")
    if column.storage not in ("number", "integer"):
        return column
    distinct, codes = np.unique(column.values, return_inverse=True)
    observed = distinct[~np.isnan(distinct)]
    # A quantity may have labels for a few values only, such as "refused" or the ends of a scale.
    if labels and labels.keys() >= set(observed.tolist()):
        texts = [labels[value] or format_number(value) for value in observed.tolist()]
        codes = np.where(codes < len(texts), codes, -1).astype(np.int32)
        return Column.from_codes(name, codes, [*texts, ""])
    # SPSS and SAS store every number as a float.
    return column if (observed % 1).any() else replace(column, storage="integer")
