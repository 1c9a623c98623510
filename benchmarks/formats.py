"""CPU time to read each file format, against the library that the reader uses."""

import io
from collections.abc import Callable, Iterator
from functools import partial

import fastexcel
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter

from benchmarks.ingest import make_csv
from benchmarks.printing import Row, print_table
from riskhull import read_table
from tests.support.measurement import time_call_cpu

_ROW_BYTES = 200


def _make_workbook(frame: pl.DataFrame, *, title: bool) -> bytes:
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(
        buffer, {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
    ) as book:
        sheet = book.add_worksheet()
        title_rows = [["Monthly export"], []] if title else []
        for index, row in enumerate([*title_rows, frame.columns, *frame.rows()]):
            sheet.write_row(index, 0, row)
    return buffer.getvalue()


def _read_sheet(body: bytes, header_row: int) -> pl.DataFrame:
    return fastexcel.read_excel(body).load_sheet(0, header_row=header_row).to_polars()


def _make_files(n_rows: int) -> Iterator[tuple[str, bytes, Callable[[bytes], object]]]:
    for kind in ("numbers", "mixed"):
        frame = pl.read_csv(make_csv(kind, n_rows * _ROW_BYTES), try_parse_dates=True)[:n_rows]
        has_title, buffer = kind == "mixed", io.BytesIO()
        frame.write_parquet(buffer)
        yield f"CSV, {kind}", frame.write_csv().encode(), pl.read_csv
        yield f"Parquet, {kind}", buffer.getvalue(), lambda b: pq.read_table(pa.BufferReader(b))
        workbook = _make_workbook(frame, title=has_title)
        yield f"xlsx, {kind}", workbook, partial(_read_sheet, header_row=2 * has_title)


def _time_reader(read: Callable[[bytes], object], body: bytes, repeats: int) -> float:
    return min(time_call_cpu(read, body)[1] for _ in range(repeats))


def main(rows: int = 100_000, repeats: int = 3) -> None:
    """Times `read_table` against polars, pyarrow and fastexcel, on tables of about 20 columns."""

    def compare_readers(name: str, body: bytes, peer: Callable[[bytes], object]) -> Row:
        seconds, peer_s = (_time_reader(read, body, repeats) for read in (read_table, peer))
        return [name, len(body) / 10**6, seconds, peer_s, seconds / peer_s]

    header = ["File", "MB", "read_table CPU s", "Library CPU s", "Ratio"]
    print_table(header, (compare_readers(*file) for file in _make_files(rows)))
