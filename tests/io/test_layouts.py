"""Totals, merged cells, short rows, row numbers, and files of other programs."""

import io
import struct
import zipfile
from compression import zstd
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.io import read_table
from riskhull.io.options import ReadOptions
from tests.support.columns import get_values
from workers.storage.table_blob import dump_table, load_table

NAMES = ["region", "year", "staff", "sales"]
GROUPS = [
    [[region, 2000 + index, 3 + 7 * index + size, 10.5 * index + size] for index in range(size)]
    for region, size in (("North", 4), ("South", 6), ("West", 1), ("East", 3))
]
ROWS = [row for group in GROUPS for row in group]
FRAME = pd.DataFrame(ROWS, columns=NAMES)


def get_rows(table):
    return [list(row) for row in zip(*(get_values(table, n) for n in table.names), strict=True)]


def write_csv(rows):
    return pd.DataFrame(rows, columns=NAMES, dtype=object).to_csv(index=False).encode()


def write_xlsx(rows):
    pd.DataFrame(rows, columns=NAMES).to_excel(output := io.BytesIO(), index=False)
    return output.getvalue()


def write_zip(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(output := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def sum_rows(rows, region, year=None):
    return [region, year, sum(row[2] for row in rows), sum(row[3] for row in rows)]


@pytest.mark.parametrize("write", [write_csv, write_xlsx])
@pytest.mark.parametrize(
    "rows",
    [
        [sum_rows(ROWS, "Total"), *ROWS],
        [*ROWS[:5], sum_rows(ROWS, "合計"), *ROWS[5:]],
        [*ROWS, sum_rows(ROWS, None, "Gesamt")],
        [*ROWS, sum_rows(ROWS, None)],
        [*ROWS, sum_rows(ROWS, "Everywhere")],
        [row for g in GROUPS for row in [*g, sum_rows(g, f"{g[0][0]} Total")]]
        + [sum_rows(ROWS, "Grand Total")],
        [row for g in GROUPS for row in [sum_rows(g, g[0][0], "Subtotal"), *g]],
    ],
)
def test_total_rows_are_skipped(write, rows):
    table = read_table(write(rows))
    assert get_rows(table) == ROWS
    assert table.row_numbers.tolist() == [rows.index(row) + 1 for row in ROWS]
    assert "lines_skipped" in [notice.code for notice in table.notices]


@pytest.mark.parametrize("seed", range(10))
def test_rows_of_a_category_named_total_are_kept(seed):
    rng = np.random.default_rng(seed)
    brands = rng.choice(["Total", "Shell", "All stars"], 200)
    rows = [[brand, *rng.integers(0, 4, 3)] for brand in brands]
    assert read_table(write_csv(rows)).n_rows == 200


def test_merged_cells_fill_their_range():
    FRAME.set_index(["region", "year"]).to_excel(output := io.BytesIO())
    assert get_rows(read_table(output.getvalue())) == ROWS


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("units", [None, ["", "", "kg"], ["date", "hh:mm", "[kg]"]])
def test_date_system_and_units_do_not_change_a_sheet(date_1904, units):
    with xlsxwriter.Workbook(output := io.BytesIO(), {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["day", "start", "mass"])
        sheet.write_row(1, 0, units or [])
        for index in range(5):
            row = index + 1 + bool(units)
            sheet.write(row, 0, date(2023, 1, 1 + index), book.add_format({"num_format": 14}))
            sheet.write(row, 1, time(index + 1, 30), book.add_format({"num_format": "hh:mm"}))
            sheet.write(row, 2, index + 0.5)
    table = read_table(output.getvalue())
    assert [info.type for info in table.describe()] == ["date", "time", "number"]
    first_day = (datetime(2023, 1, 1) - datetime(1970, 1, 1)).total_seconds()
    assert get_rows(table)[0] == [first_day, "01:30:00", 0.5]


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize("quoting", [2, 0])
def test_row_names_of_r_are_an_unnamed_column(separator, quoting):
    frame = FRAME.set_axis([str(index + 1) for index in range(len(FRAME))])
    table = read_table(frame.to_csv(sep=separator, index_label=False, quoting=quoting).encode())
    assert table.names == ["Unnamed: 0", *NAMES]
    assert [row[1:] for row in get_rows(table)] == ROWS


def test_omitted_last_values_are_empty():
    table = read_table(b"a,b,note\n1,2.5\n2,3.5,late\n3,4.5\n")
    assert get_rows(table) == [[1, 2.5, None], [2, 3.5, "late"], [3, 4.5, None]]
    assert [notice.code for notice in table.notices] == ["short_rows"]
    with pytest.raises(InputError, match="Line 3 has 2 cell"):
        read_table(b"a,b,note\n1,2.5,x\n2,late\n3,4.5,y\n")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b"a,b\n1,2\n\n3,4\n\n\n5,6\n\n", [1, 3, 6]),
        (b"Title\n\na,b\r\n\r\n1,2\r\n3,4\r\n", [2, 3]),
        (b'a,b\n1,"x\ny"\n\n3,5"\n# note\n,\n5,z\n', [1, 3, 5, 6]),
        (b"a,b\nx,p\na,b\ny,q\n1,r\n", [1, 3, 4]),
    ],
)
def test_row_numbers_count_skipped_lines(body, expected):
    table = load_table(dump_table(read_table(body, header=True)))
    assert table.row_numbers.tolist() == expected


def test_pandas_metadata_gives_range_index_and_categoricals():
    frame = pd.DataFrame({"grade": pd.Categorical([1, 2, 1])}, pd.RangeIndex(2001, 2007, 2))
    table = read_table(frame.rename_axis("year").to_parquet())
    assert get_rows(table) == [[1, 2001], [2, 2003], [1, 2005]]
    assert [info.type for info in table.describe()] == ["category", "integer"]


def test_zipped_parquet_directory_is_one_table():
    parts = {f"t/part-{i + 9}.parquet": FRAME[i : i + 1].to_parquet() for i in range(len(FRAME))}
    members = dict(sorted(parts.items())) | {"t/_SUCCESS": "", "t/.part-0.parquet.crc": "1"}
    assert get_rows(read_table(write_zip(members))) == ROWS
    partitions = {
        f"t/region={region}/0.parquet": rows.drop(columns="region").to_parquet(index=False)
        for region, rows in FRAME.groupby("region")
    }
    rows = get_rows(read_table(write_zip(partitions)))
    assert sorted([row[-1], *row[:-1]] for row in rows) == sorted(ROWS)
    with pytest.raises(InputError, match="different columns"):
        read_table(write_zip(parts | {"other.parquet": FRAME[["year"]].to_parquet()}))


def test_zstandard_may_start_with_a_skippable_frame():
    body = struct.pack("<II", 0x184D2A50, 4) + b"skip" + zstd.compress(write_csv(ROWS))
    assert get_rows(read_table(body)) == ROWS


@pytest.mark.parametrize("method", [zipfile.ZIP_ZSTANDARD, zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2])
def test_damaged_zip_member_is_an_input_error(method):
    body = write_zip({"a.csv": write_csv(ROWS)}, method)
    with pytest.raises(InputError, match="damaged"):
        read_table(body[:40] + bytes(30) + body[70:])


@pytest.mark.parametrize(
    ("writer", "options"),
    [
        ("dta", {}),
        ("dta", {"version": 10}),
        ("sav", {"compress": True}),
        ("xport", {}),
        ("por", {}),
    ],
)
def test_statistical_files_are_read_within_the_limits(writer, options, tmp_path, monkeypatch):
    path = tmp_path / "table"
    getattr(pyreadstat, f"write_{writer}")(FRAME, str(path), **options)
    monkeypatch.setattr("riskhull.io.statistical._BLOCK_CELLS", 35)
    assert get_rows(read_table(path)) == ROWS
    with pytest.raises(InputError, match="cannot be read"):
        read_table(path.read_bytes()[:500])
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(limits.TooLargeError):
        read_table(path)


def test_value_labels_name_categories_but_not_quantities(tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, None], "age": [30, 41, 99], "day": [date(1970, 1, 2)] * 3})
    labels = {"sex": {1: "male", 2: "female"}, "age": {99: "refused"}}
    pyreadstat.write_sav(frame, str(tmp_path / "table"), variable_value_labels=labels)
    rows = get_rows(read_table(tmp_path / "table"))
    assert rows == [["male", 30, 86_400], ["female", 41, 86_400], [None, 99, 86_400]]


def test_options_of_an_earlier_file_apply_where_they_fit():
    earlier = read_table(b"a;b\n1,5;01/02/2024\n", date_order="day_first")
    assert earlier.read_options == {
        "separator": "semicolon",
        "header": True,
        "date_order": "day_first",
    }
    for body in (write_csv(ROWS), FRAME.to_parquet()):
        table = read_table(body, defaults=ReadOptions(**earlier.read_options))
        assert get_rows(table) == ROWS and table.columns[0].date_order == "day_first"
