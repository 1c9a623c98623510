"""Parquet output. Importing pyarrow starts a thread, so never import this before a fork."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from riskhull.core.limits import MB
from riskhull.core.result import Label
from workers.predictions.columns import ColumnGroup
from workers.predictions.csv_writer import escape_formula, format_text

# The footer, which stays in memory, grows with the number of row groups.
_ROW_GROUP_BYTES = 16 * MB


class ParquetWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._writer: pq.ParquetWriter | None = None
        self._pending: list[pa.Table] = []
        self._pending_bytes = 0

    def write(self, groups: list[ColumnGroup]) -> None:
        """Append rows. Every call must have the same columns."""
        names = [name for group in groups for name in group.names]
        table = pa.table([array for group in groups for array in _to_arrays(group)], names=names)
        if self._writer is None:
            # Dictionary encoding only costs time on continuous numbers.
            repetitive = [g.names[0] for g in groups if g.kind in ("label", "copied")]
            self._writer = pq.ParquetWriter(self._file, table.schema, use_dictionary=repetitive)
        self._pending.append(table)
        self._pending_bytes += table.nbytes
        if self._pending_bytes > _ROW_GROUP_BYTES:
            self._write_row_group(self._writer)

    def close(self) -> None:
        if self._writer is not None:
            self._write_row_group(self._writer)
            self._writer.close()

    def _write_row_group(self, writer: pq.ParquetWriter) -> None:
        if self._pending:
            writer.write_table(pa.concat_tables(self._pending))
        self._pending, self._pending_bytes = [], 0


def _to_arrays(group: ColumnGroup) -> Iterator[Any]:
    values = group.values
    match group.kind:
        case "integer" | "number":
            yield pa.array(values, pa.int64() if group.kind == "integer" else pa.float64())
        case "matrix":
            yield from np.array(values, dtype=float).reshape(-1, len(group.names)).T
        case "label" | "set":
            label_type = pa.array(group.classes).type
            yield pa.array(values, label_type if group.kind == "label" else pa.list_(label_type))
        case "copied":
            yield _infer_array(values) if isinstance(values, list) else values


def _infer_array(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except pa.ArrowException, OverflowError:  # JSON values may mix types, which Parquet cannot.
        return pa.array([None if value is None else format_text(value) for value in values])


def convert_out_of_fold_csv(source: BinaryIO, classes: Sequence[Label], file: BinaryIO) -> None:
    """Write a fit's stored CSV file as Parquet, with labels of their original type."""
    labels = {escape_formula(format_text(label)): label for label in classes}
    types = {"prediction": pa.string() if classes else pa.float64()}
    batches = pyarrow.csv.open_csv(
        source,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=types),
    )
    writer = ParquetWriter(file)
    for batch in batches:
        groups = [ColumnGroup("copied", [name], batch[name]) for name in batch.column_names]
        if classes:
            predictions = [labels[text] for text in batch["prediction"].to_pylist()]
            groups[1] = ColumnGroup("label", ["prediction"], predictions, classes)
        writer.write(groups)
    writer.close()
