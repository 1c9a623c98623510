"""Conversion of arrays, lists, records and data frames to tables.

Polars runs only for polars input, because its thread pool does not survive a fork.
"""

import numbers
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any

import numpy as np
from scipy.sparse import issparse

from riskhull.core.errors import InputError
from riskhull.core.limits import check_shape
from riskhull.parsing.dates import to_timestamp
from riskhull.parsing.numbers import find_ambiguous_mark
from riskhull.parsing.time_zones import find_zone
from riskhull.tables.column import CellTypeError, Column, Storage, quote
from riskhull.tables.inference import convert_numeric_text
from riskhull.tables.table import Table

_STORAGE_BY_DTYPE_KIND: dict[str, Storage] = {
    "f": "number",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
}
# Below this many rows, a Python loop is faster than the startup of a polars query.
_MIN_POLARS_ROWS = 3000
_PADDED_FRACTION = re.compile(r"-?\d*\.\d+0")
_ZONE_NAME = re.compile(r"[A-Z][a-z]+/[\w/-]+|UTC")
_PRIMITIVE_TYPES = {NoneType, bool, int, float, str}
_NESTED_TYPES = (list, tuple, set, frozenset, Mapping, np.ndarray)


def as_table(X: Any, names: Sequence[str] | None = None) -> Table:
    """Convert `X`. `names` applies to input without column names; the default is x0, x1..."""
    if isinstance(X, Table):
        return X
    if _is_instance(X, "polars", "DataFrame"):
        check_shape(*X.shape)
        return Table([_from_polars(series.name, series) for series in X.get_columns()])
    if _is_instance(X, "pandas", "DataFrame"):
        check_shape(*X.shape)
        has_names = any(isinstance(name, str) for name in X.columns)
        names = list(map(str, X.columns)) if has_names else _resolve_names(X.shape, names)
        pairs = zip(names, X.items(), strict=True)
        return Table([_from_pandas(name, series) for name, (_, series) in pairs], n_rows=len(X))
    if issparse(X):
        raise InputError("Sparse data is not supported. Pass `X.toarray()`.", field="X")
    if isinstance(X, Mapping):
        columns = [
            _from_values(str(name), values)
            if isinstance(values, list | tuple)
            else as_column(values, str(name), field="X")
            for name, values in X.items()
        ]
        if len({len(column) for column in columns}) > 1:
            raise InputError("The columns differ in length.", field="X")
        return Table(columns)
    if isinstance(X, list | tuple):
        if not X:
            return Table([_from_values(name, ()) for name in names or ()])
        if isinstance(X[0], Mapping):
            return _from_records(X)
        if isinstance(X[0], list | tuple | np.ndarray):
            return _from_rows(X, names)
    array = np.asarray(X)
    if array.ndim != 2:
        raise InputError(
            f"Expected a 2D array of rows, got a {array.ndim}D array. Reshape your data so that "
            "each row is a list of cells.",
            field="X",
        )
    pairs = zip(_resolve_names(array.shape, names), np.array(array.T, order="C"), strict=True)
    return Table([_from_array(name, values) for name, values in pairs], n_rows=len(array))


def as_column(y: Any, name: str = "y", *, field: str = "y") -> Column:
    """Convert `y`. A named series keeps its name. `field` is the argument that errors name."""
    if isinstance(y, Column):
        return y
    if _is_instance(y, "polars", "Series"):
        return _from_polars(y.name or name, y)
    if _is_instance(y, "pandas", "Series"):
        return _from_pandas(y.name if isinstance(y.name, str) else name, y)
    try:
        if isinstance(y, list | tuple) and not (y and isinstance(y[0], list | tuple | np.ndarray)):
            return _from_values(name, y)
        array = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if array.ndim not in (1, 2) or array.size != len(array):
            raise InputError(f"`{name}` should be a 1d array, got shape {array.shape}.")
        return _from_array(name, array.ravel())
    except InputError as error:
        error.field = field
        raise


def _is_instance(value: Any, module: str, class_name: str) -> bool:
    """`isinstance` that does not import `module`."""
    return isinstance(value, getattr(sys.modules.get(module), class_name, ()))


def _resolve_names(shape: tuple[int, ...], names: Sequence[str] | None) -> Sequence[str]:
    check_shape(*shape)
    if names is None:
        return [f"x{index}" for index in range(shape[1])]
    if len(names) != shape[1]:
        raise InputError(
            f"X has {shape[1]} features, but Riskhull is expecting {len(names)} features as input: "
            "one cell in each row for each named column, in order.",
            field="X",
        )
    return names


def _from_rows(rows: Sequence[Any], names: Sequence[str] | None) -> Table:
    width = len(rows[0])
    for row_index, row in enumerate(rows):
        if not isinstance(row, list | tuple | np.ndarray) or len(row) != width:
            raise InputError(
                f"Row {row_index + 1} does not have the {width} cells of the first row. "
                "Write null for a missing cell.",
                field="X",
            )
    pairs = zip(_resolve_names((len(rows), width), names), zip(*rows, strict=True), strict=True)
    return Table([_from_values(name, values) for name, values in pairs], n_rows=len(rows))


def _from_records(records: Sequence[Any]) -> Table:
    keys: dict[Any, Any] = {}
    for row_index, record in enumerate(records):
        if not isinstance(record, dict | Mapping):
            raise InputError(f"Row {row_index + 1} is not a record like the first.", field="X")
        keys.update(record)
    check_shape(len(records), len(keys))
    columns = [_from_values(str(key), [record.get(key) for record in records]) for key in keys]
    return Table(columns, n_rows=len(records))


def _from_array(name: str, array: np.ndarray) -> Column:
    kind = array.dtype.kind
    if kind in _STORAGE_BY_DTYPE_KIND:
        values = array if kind in "iu" else array.astype(float, "C")
        return Column(name, _STORAGE_BY_DTYPE_KIND[kind], values)
    if kind in "Mm":
        elapsed = array - np.datetime64(0, "s") if kind == "M" else array
        return Column(name, "date" if kind == "M" else "number", elapsed / np.timedelta64(1, "s"))
    if kind == "c":
        raise InputError("Complex data not supported.", field="X")
    return _from_values(name, array.tolist())


def _from_values(name: str, values: Sequence[Any]) -> Column:
    types = set(map(type, values))
    if types == {float}:
        return Column(name, "number", np.array(values))
    if not types <= _PRIMITIVE_TYPES:
        if any(issubclass(cls, _NESTED_TYPES) for cls in types):
            return Column.create_nested(name, len(values))
        has_dates = any(issubclass(cls, date | np.datetime64) for cls in types)
        if has_dates and any(isinstance(v, str) or getattr(v, "tzinfo", None) for v in values):
            values, has_dates = list(map(_format_date, values)), False
        column = _from_values(name, [_to_primitive(name, i, v) for i, v in enumerate(values)])
        return replace(column, storage="date") if has_dates and column.storage != "text" else column
    value_types = types - {NoneType}
    try:
        if types == {int}:
            return Column(name, "integer", np.array(values, np.int64))
        if str not in value_types:
            storage: Storage = "integer" if value_types == {int} else "number"
            storage = "boolean" if value_types == {bool} else storage
            return Column(name, storage, np.array(values, dtype=np.float64))
    except OverflowError:
        pass
    has_typed_values = value_types != {str} and any(
        value == value and not isinstance(value, str | None) for value in values
    )
    if value_types != {str}:
        values = [
            None if value is None or value != value else _format_value(value) for value in values
        ]
    texts = [text for text in dict.fromkeys(values) if text is not None]
    index = {text: code for code, text in enumerate(texts)} | {None: -1}
    codes = np.fromiter(map(index.__getitem__, values), np.int32, len(values))
    column = Column.from_codes(name, codes, texts)
    # Among typed numbers, a token such as "NA" is a missing value, not a category.
    if not has_typed_values or any(map(_depends_on_spelling, column.categories)):
        return column
    return replace(convert_numeric_text(column), inferred_decimal=None)


def _depends_on_spelling(text: str) -> bool:
    return bool(find_ambiguous_mark(text) or _PADDED_FRACTION.fullmatch(text))


def _format_value(value: bool | float | str) -> str:
    text = str(value)
    # A fourth decimal shows that the point of a typed 7.936 does not group thousands.
    return text + "0" if isinstance(value, float) and find_ambiguous_mark(text) else text


def _format_date(value: Any) -> Any:
    """Write a date as text, which can hold a zone for each value. Other values are unchanged."""
    if value is None or not isinstance(value, date | np.datetime64):
        return value
    if value != value:
        return None
    zone_name = str(value.tzinfo) if isinstance(value, datetime) else ""
    return f"{value}[{zone_name}]" if _ZONE_NAME.fullmatch(zone_name) else str(value)


def _to_primitive(name: str, row: int, value: Any) -> bool | int | float | str | None:
    if isinstance(value, np.datetime64):
        return float((value - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in _PRIMITIVE_TYPES:
        return value
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date):
        return to_timestamp(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, time):
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return str(value)
    if isinstance(value, numbers.Real | Decimal):
        return float(value)
    raise CellTypeError(
        f"Row {row + 1} of column {quote(name)} holds a {type(value).__name__}, but each cell of "
        "the argument must be a string, a number, a boolean, a date or null. Flatten it.",
        field="X",
    )


def _from_pandas(name: str, series: Any) -> Column:
    if series.dtype.name in ("str", "string"):
        codes, texts = series.factorize()
        return Column.from_codes(name, codes.astype(np.int32), texts.tolist())
    if isinstance(series.dtype, np.dtype):
        return _from_array(name, series.to_numpy())
    if (zone := getattr(series.dtype, "tz", None)) and find_zone(str(zone)):
        column = _from_array(name, series.dt.tz_convert(None).to_numpy())
        return replace(column, time_zone=str(zone).replace("UTC+", "+").replace("UTC-", "-"))
    if series.dtype.name.startswith("period"):
        return _from_array(name, series.dt.start_time.to_numpy())
    column = _from_values(name, series.astype(object).where(series.notna(), None).tolist())
    column.categorical = series.dtype.name == "category"
    return column


def _from_polars_texts(name: str, texts: Any) -> Column:
    import polars as pl

    if len(texts) < _MIN_POLARS_ROWS:
        return _from_values(name, texts.to_list())
    if (
        texts[:_MIN_POLARS_ROWS].is_unique().all()
        and not texts.has_nulls()
        and texts.hash().n_unique() == len(texts)
    ):
        return Column.from_codes(name, np.arange(len(texts), dtype=np.int32), texts.to_list())
    categories = texts.drop_nulls().unique(maintain_order=True)
    codes = texts.cast(pl.Enum(categories)).to_physical().cast(pl.Int32).fill_null(-1)
    return Column.from_codes(name, codes.to_numpy(), categories.to_list())


def _from_polars(name: str, series: Any) -> Column:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        column = _from_polars_texts(name, series.cast(pl.String))
        column.categorical = dtype != pl.String
        return column
    if dtype.is_integer() and not series.has_nulls() and dtype not in (pl.Int128, pl.UInt128):
        return Column(name, "integer", series.to_numpy())
    if dtype.is_numeric() or dtype == pl.Boolean:
        storage: Storage = "integer" if dtype.is_integer() else "number"
        values = series.cast(pl.Float64).to_numpy()
        return Column(name, "boolean" if dtype == pl.Boolean else storage, values)
    if dtype.is_nested():
        return Column.create_nested(name, len(series))
    if dtype in (pl.Date, pl.Datetime, pl.Duration):
        column = _from_array(name, series.to_numpy())
        column.time_zone = getattr(dtype, "time_zone", None)
        return column
    return _from_values(name, series.to_list())
