import bz2
import csv
import gzip
import io
import json
import lzma
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from riskhull import RobustRidge
from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.limits import TooLargeError
from riskhull.io import read_table
from riskhull.io.options import ReadOptions
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.inference import parse_numbers
from riskhull.tables.sources import as_table
from tests.support.columns import get_values
from workers.storage.table_blob import dump_table, load_table

EXAMPLES = Path(__file__).parents[2] / "examples"


def read_text(text, **options):
    return read_table(text.encode() if isinstance(text, str) else text, ReadOptions(**options))


def write_csv(frame, format_cell=lambda cell: cell, *, above=(), below=(), **dialect):
    output = io.StringIO()
    rows = [[format_cell(cell) for cell in row] for row in frame.rows()]
    csv.writer(output, **dialect).writerows([*above, frame.columns, *rows, *below])
    return output.getvalue()


def format_type(cell_type, format_cell):
    return lambda cell: format_cell(cell) if type(cell) is cell_type else cell


def write_parquet(frame):
    output = io.BytesIO()
    frame.write_parquet(output)
    return output.getvalue()


def insert_second_line(frame, cells):
    return write_csv(frame).replace("\n", "\n" + ",".join(cells) + "\r\n", 1)


def write_aligned(frame, separator):
    def format_cell(cell):
        return "?" if cell is None else f'"{cell}"' if " " in str(cell) else str(cell)

    return "".join(
        f" {separator.join(map(format_cell, row))} \n" for row in [frame.columns, *frame.rows()]
    )


SWAP_SEPARATORS = str.maketrans(",.", ".,")
FILE_VARIANTS = {
    "gzip": lambda f: gzip.compress(write_csv(f).encode()),
    "gzip members": lambda f: b"".join(map(gzip.compress, write_csv(f).encode().partition(b"\n"))),
    "bzip2": lambda f: bz2.compress(write_csv(f).encode()),
    "xz": lambda f: lzma.compress(write_csv(f).encode(), preset=0),
    "zstandard": lambda f: pa.compress(write_csv(f).encode(), "zstd", asbytes=True),
    "parquet": write_parquet,
    "arrow file": lambda f: f.write_ipc(None, compression="zstd").getvalue(),
    "arrow stream": lambda f: f.write_ipc_stream(None).getvalue(),
    "json": lambda f: f.write_json(),
    "json lines": lambda f: f.write_ndjson(),
    "wrapped records": lambda f: json.dumps({"records": f.to_dicts()}, default=str, indent=1),
    "tabs": lambda f: write_csv(f, delimiter="\t"),
    "pipes": lambda f: write_csv(f, delimiter="|"),
    "decimal comma": lambda f: write_csv(
        f, format_type(float, lambda x: str(x).replace(".", ",")), delimiter=";"
    ),
    "quoted decimal comma": lambda f: write_csv(
        f, format_type(float, lambda x: str(x).replace(".", ","))
    ),
    "thousands": lambda f: write_csv(f, format_type(float, "{:,.2f}".format)),
    "german": lambda f: write_csv(
        f, format_type(float, lambda x: f"{x:,.2f} €".translate(SWAP_SEPARATORS)), delimiter=";"
    ),
    "dollars": lambda f: write_csv(f, format_type(float, "${:,.2f}".format)),
    "percent": lambda f: write_csv(f, format_type(float, lambda x: f"{100 * x:.0f}%")),
    "day first": lambda f: write_csv(f, format_type(date, "{:%d/%m/%Y}".format)),
    "month first": lambda f: write_csv(f, format_type(date, "{:%m/%d/%y 12:00 AM}".format)),
    "month names": lambda f: write_csv(f, format_type(date, "{:%B %d, %Y}".format)),
    "missing as NA": lambda f: write_csv(f, lambda cell: "NA" if cell is None else cell),
    "missing as ?": lambda f: write_csv(f, lambda cell: "?" if cell is None else cell),
    "upper case": lambda f: write_csv(f, format_type(str, str.upper)).upper(),
    "byte-order mark": lambda f: write_csv(f).encode("utf-8-sig"),
    "windows-1252": lambda f: write_csv(f).encode("cp1252"),
    "utf-16": lambda f: write_csv(f, delimiter="\t").encode("utf-16"),
    "lone CR": lambda f: write_csv(f, lineterminator="\r"),
    "all quoted": lambda f: write_csv(f, quoting=csv.QUOTE_ALL),
    "spaces": lambda f: write_csv(f, lambda cell: f" {'' if cell is None else cell} "),
    "title": lambda f: write_csv(f, above=[["Export, final"], []], delimiter=";"),
    "padded title": lambda f: write_csv(f, above=[["Export"] + [""] * (f.width - 1)]),
    "excel hint": lambda f: "sep=;\n" + write_csv(f, delimiter=";"),
    "blank rows": lambda f: insert_second_line(f, []) + "\n  \n",
    "padding rows": lambda f: write_csv(f, below=[[""] * f.width] * 3),
    "padded footnote": lambda f: write_csv(
        f, below=[[""] * f.width, ["Source: our books"] + [""] * (f.width - 1)]
    ),
    "aligned": lambda f: write_aligned(f, "   "),
    "spaces and tabs": lambda f: write_aligned(f, " ").replace(" ", " \t", 7),
    "units": lambda f: insert_second_line(f, [f"[u{i}]" for i in range(f.width)]),
    "repeated header": lambda f: write_csv(f[:70]) + write_csv(f[70:]),
    "trailing separator": lambda f: write_csv(f).replace("\r\n", ",\n"),
    "footnote": lambda f: write_csv(f, below=[[], ["Source: our books"]]),
    "totals": lambda f: write_csv(f, below=[["Total"] + [""] * (f.width - 2) + ["12"]]),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize("name", ["churn", "rents", "seeds"])
def test_file_variants_give_equal_features(name, variant):
    frame = pl.read_csv(EXAMPLES / f"{name}.csv", try_parse_dates=True)
    clean, body = as_table(frame), FILE_VARIANTS[variant](frame)
    table = load_table(dump_table(read_text(body)))
    encoder = TableEncoder.fit(clean, standardize=True)
    expected = encoder.transform(clean)[0].dense
    refitted = TableEncoder.fit(table, standardize=True)
    np.testing.assert_allclose(refitted.transform(table)[0].dense, expected, atol=1e-9)
    if variant in ("day first", "month first"):
        # An encoder that was fitted on typed dates stores no date order.
        table = load_table(dump_table(read_text(body, date_order=variant.replace(" ", "_"))))
    if variant != "percent":  # Without signs in training, `45%` may be 45.
        np.testing.assert_allclose(encoder.transform(table)[0].dense, expected, atol=1e-9)


LONG_CSV = "a,b,c\n" + "1,2.5,x\n" * 80


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "empty"),
        ("[]", "empty"),
        ("5.1,3.5,setosa\n4.9,3.0,virginica\n", "no header row"),
        ("red,small,yes\nblue,small,no\nred,big,yes\n", "no header row"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "fewer columns"),
        ("a,b,a\n1,2,3\n", "Columns 1 and 3 have the same name"),
        (LONG_CSV + "1,2\n1,2,x\n", "Line 82 has 2 cell"),
        (LONG_CSV + "1,2,x,4\n", "Line 82 has 4 cell"),
        (LONG_CSV + "lost\n1,2,x\n", "Line 82 has 1 cell"),
        (LONG_CSV + '1,2,"x\n1,2,x\n', "quote opens on line 82"),
        ('[{"a": 1}, {"a": NaN}]', "NaN"),
        ('{"a": 1}\n{"a": [1]}', "lists or objects where cells should be"),
        ('{"count": 1, "rows": [{"a": 1}]}', "lists or objects where cells should be"),
        ("  1.5  2  3\n 10.5  4  5\n", "no header row"),
        ("a b c\n1 2 3\n4 5 6\n7 8\n1 2 3\n", "Line 4 has 2 cell"),
        ("<!DOCTYPE html>\n<p>", "HTML"),
        ("[[1, 2], [3, 4]]", "list of flat records"),
        ('[{"a":' + "[" * 100_000, "depth limit"),
        (b"PK\x03\x04", "zip file is damaged"),
        (b"PAR1\0\0\0\0PAR1", "damaged"),
        (gzip.compress(LONG_CSV.encode(), mtime=0)[:-9], "truncated"),
        (bytes(range(256)), "not text"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_invalid_file_error_states_cause(body, cause):
    with pytest.raises(InputError, match=cause):
        read_text(body)


@pytest.mark.parametrize("text", ["x", "[" * 50, '\\"[{' * 50, "]" * 50 + "\\"])
def test_json_depth_limit_counts_only_brackets_outside_strings(text):
    def make_json(depth):
        nested = json.loads("[" * (depth - 2) + "]" * (depth - 2))
        return json.dumps([{"text": text, "nested": nested}] * 2)

    assert get_values(read_text(make_json(limits.MAX_NESTING)), "text") == [text, text]
    with pytest.raises(InputError, match="depth limit of 32"):
        read_text(make_json(limits.MAX_NESTING + 1))


def test_skipped_lines_are_reported_at_prediction():
    encoder = TableEncoder.fit(read_text("a,b\n1,2\n3,5\n"), standardize=True)
    _, notices = encoder.transform(read_text("Export\na,b\n1,2\n"))
    assert [notice.code for notice in notices] == ["lines_skipped"]


def test_options_resolve_ambiguity():
    assert get_values(read_text("a;b\n1,234;x\n", decimal="comma"), "a") == [1.234]
    assert get_values(read_text("a;b\n1,234;x\n", decimal="point"), "a") == [1234]
    assert get_values(read_text("1,2\n3,4\n", header=False), "x1") == [2, 4]
    assert get_values(read_text("1,7\n3,4\n", header=True), "7") == [4]
    assert get_values(read_text("a b\n1  2\n", separator="space"), "b") == [2]
    assert get_values(read_text("by,me\na,b\n1,2\n", skip_lines=1), "b") == [2]
    assert read_text("город,b\nx,2\n".encode("cp1251"), encoding="cp1251").names[0] == "город"
    for encoding in ("nonsense", "ascii", "hex"):
        with pytest.raises(InputError, match="cannot be read as"):
            read_text("é,b\n1,2\n", encoding=encoding)


def test_ambiguous_dates_require_date_order():
    body = "day,b\n01/02/2024,1\n03/04/2024,2\n"
    assert "day or the month" in read_text(body).describe()[0].reading
    with pytest.raises(InputError, match="'01/02/2024' may have the day or the month first"):
        TableEncoder.fit(read_text(body), standardize=False)
    for order in ("day_first", "month_first"):
        encoder = TableEncoder.fit(read_text(body, date_order=order), standardize=False)
        days = encoder.transform(read_text(body))[0].dense[:, 0]
        first = date(2024, 2, 1) if order == "day_first" else date(2024, 1, 2)
        assert days.tolist() == [start := (first - date(1970, 1, 1)).days, start + 62]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a;b\n1.234;0,5\n", 1234),
        ("a\tb\n1.234\t0,5\n", 1234),
        ("a;b\n1,234;0,5\n", 1.234),
        ('a,b\n"1,234",0.5\n', 1234),
        ("a,b\n1.234,x\n", 1.234),
    ],
)
def test_decimal_separator_is_inferred_from_other_columns(body, expected):
    assert parse_numbers(read_text(body).column("a")).values.tolist() == [expected]


@pytest.mark.parametrize("body", ["a;b\n1,234;x\n2,345;y\n", "a;b\n1.234;x\n2.345;y\n"])
def test_ambiguous_separator_is_rejected_in_training(body):
    assert "`decimal=comma`" in read_text(body).describe()[0].reading
    with pytest.raises(InputError, match=r"'1.234' in row 1.*`decimal=comma`"):
        TableEncoder.fit(read_text(body), standardize=False)


@pytest.mark.parametrize(
    ("cell", "expected_type"),
    [("2.5", "number"), ("NA", "integer"), ("007", "category"), ("x", "integer")],
)
def test_inferred_type_is_independent_of_row_index(cell, expected_type):
    rows = [f"{index % 7},x\n" for index in range(300)]
    for row_index in (0, 299):
        body = "a,b\n" + "".join([*rows[:row_index], f"{cell},x\n", *rows[row_index:]])
        assert read_text(body).describe()[0].type == expected_type


@pytest.mark.parametrize(
    "text", ["狼匪刻洪", "漢縞表カクガキ", "78 ℃ 👩‍💻", "two\nlines", 'a "b", c;']
)
def test_text_is_preserved(text):
    table = read_text(write_csv(pl.DataFrame({"t": [text, "x"], "n": [1, 2]})))
    assert table.column("t").categories == [text, "x"]
    assert not table.notices


def test_quotes_inside_cells_do_not_join_rows():
    assert read_text('n,size\n1,5"\n2,6"\n3,x\n').column("size").categories == ['5"', '6"', "x"]


def test_numbers_and_years_can_be_column_names():
    assert read_text("0,1,2,y\n0.5,1.5,2.5,a\n").names == ["0", "1", "2", "y"]
    assert read_text("country,2019,2020\nFR,1.5,2.5\n").n_rows == 1


@pytest.mark.parametrize("write", [write_csv, write_parquet, pl.DataFrame.write_json])
@pytest.mark.parametrize(
    ("limit", "unit"),
    [("ROWS", "rows"), ("COLUMNS", "columns"), ("CELLS", "cells"), ("BYTES", "bytes")],
)
def test_size_error_states_limit(monkeypatch, write, limit, unit):
    monkeypatch.setattr(limits, f"MAX_{limit}", 10)
    with pytest.raises(TooLargeError, match=f"limit of 10 {unit}"):
        read_text(write(pl.DataFrame(np.random.default_rng(0).random((20, 20)))))


def test_damaged_or_newer_blob_is_rejected():
    blob = bytes(dump_table(read_text(LONG_CSV)))
    with pytest.raises(InputError, match="damaged"):
        load_table(blob[:-20])
    with pytest.raises(InputError, match="format"):
        load_table(blob[:8] + b"\x7f" + blob[9:])


def get_texts(table, name):
    column = table.column(name).to_text()
    return column.map_categories(column.categories, missing=None).tolist()


def test_path_bytes_and_file_object_give_equal_tables():
    path = EXAMPLES / "seeds.csv"
    expected = read_table(path).describe()
    with path.open() as text, path.open("rb") as binary:
        for source in (str(path), path.read_bytes(), text, binary):
            assert read_table(source, separator="comma").describe() == expected
    for option in ({"sep": ","}, {"separator": "dash"}):
        with pytest.raises(InputError) as error_info:
            read_table(path, **option)
        assert error_info.value.field in option


@pytest.mark.parametrize(
    ("body", "option"),
    [
        (b"a,b\n1,2\n", {"sheet": 1}),
        (b'[{"a": 1}]', {"header": False}),
        (write_parquet(pl.DataFrame({"a": [1]})), {"encoding": "utf-8"}),
        (b"1 1:2\n", {"decimal": "comma"}),
    ],
    ids=["csv", "json", "parquet", "libsvm"],
)
def test_inapplicable_option_is_rejected(body, option):
    with pytest.raises(InputError, match="does not apply") as error_info:
        read_text(body, **option)
    assert error_info.value.field in option


@pytest.mark.parametrize("missing_row", [",", '"",""', " , ", "NA,NA"])
@pytest.mark.parametrize("row_index", [0, 1, 70, 80])
@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), ("\t", "\r\n"), (";", "\n\n")])
def test_all_missing_row_keeps_its_index(missing_row, row_index, separator, end):
    rows = [f"{index},-0.5" for index in range(80)]
    rows.insert(row_index, missing_row)
    table = read_text(end.join(["a,b", *rows, ""]).replace(",", separator))
    assert get_values(table, "a") == [*range(row_index), None, *range(row_index, 80)]


@pytest.mark.parametrize("body", ['a\n1\n""\n3\n""\n', "a\r\n1\r\n\r\n3\r\nNA\r\n\r\n\r\n"])
def test_missing_values_keep_their_index_in_single_column(body):
    assert get_values(read_text(body), "a") == [1, None, 3, None]


@pytest.mark.parametrize(
    "body",
    [
        'a b c name\n18.0   8   307.5\t"big car"\n9.5   4   97.0\t"small car"\n',
        "a\tb\tc\tname\n18.0\t\t8\t307.5\tx\n9.5\t4\t97.0\ty\n",
        "Cars\r\n  a     b      c  name\r\n 18,0  8  307,5  x \r\n  9,5  4   97,0  y \r\n",
        "a b c name\n18.0 8 307.5 x\n9.5 4 97.0 y",
    ],
)
def test_whitespace_separator_is_detected(body):
    table = read_text(body)
    assert (table.names, get_values(table, "c")) == (["a", "b", "c", "name"], [307.5, 97])
    assert table.notices[-1].code == "separator_assumed"


@pytest.mark.parametrize(
    ("body", "n_columns"),
    [
        ("full name\nAda King\nAlan Turing\n", 1),
        ("weight\n5 kg\n7 kg\n", 1),
        ("price\n1 234\n2 345\n", 1),
        ("seen at\n2024-01-02 10:00\n2024-01-03 11:00\n", 1),
        ("full name\tage\nAda King\t36\nAlan Turing\t41\n", 2),
        ("a,  b,  c\n1,  2,  3\n4,  5,  6\n", 3),
        ("a | b | c\n1 | 2 | 3\n4 | 5 | 6\n", 3),
    ],
)
def test_spaces_inside_cells_are_not_separators(body, n_columns):
    assert len(read_text(body).columns) == n_columns


@pytest.mark.parametrize("pair", [("3.1", "3.10"), ("1.0", "1.00"), ("3.25", "3.250")])
@pytest.mark.parametrize("n_before", [0, 300])
def test_codes_with_equal_value_stay_distinct_in_stored_table(pair, n_before):
    cells = ["2.5"] * n_before + [*pair, "4.5"]
    table = load_table(dump_table(read_text("v,b\n" + "".join(f"{cell},x\n" for cell in cells))))
    assert get_texts(table, "v") == cells
    assert table.describe()[0].type == "number"


def test_long_and_signed_codes_stay_distinct():
    cells = ["-3.1", "-3.10", "3.1000", "3.1", "100", "1e2", "1234.5678"]
    assert get_texts(read_text("v,b\n" + "".join(f"{cell},x\n" for cell in cells)), "v") == cells


def test_prediction_distinguishes_codes_with_equal_value():
    X, y = read_text("v,y\n" + "3.1,0.5\n3.10,9\n3.2,0.7\n" * 20).split_target("y")
    model = RobustRidge(categorical=["v"]).fit(X, y)
    predicted = [model.predict(read_text(f"v,b\n{code},x\n"))[0] for code in ("3.10", "3.1")]
    np.testing.assert_allclose(predicted, [9, 0.5], atol=1)


@pytest.mark.parametrize("row", [0, 80])
@pytest.mark.parametrize("write", [write_csv, write_parquet, pl.DataFrame.write_json])
def test_cell_length_limit_applies_to_every_row(row, write):
    def write_with_cell(length):
        cells = ["x" * length if index == row else "y" for index in range(81)]
        return write(pl.DataFrame({"n": range(81), "t": cells}))

    assert read_text(write_with_cell(limits.MAX_CELL_CHARACTERS)).n_rows == 81
    with pytest.raises(TooLargeError, match="limit of 1,000,000 characters"):
        read_text(write_with_cell(limits.MAX_CELL_CHARACTERS + 1))


def test_late_non_utf8_byte_gives_notice():
    table = read_text(b"a,b\n" + b"x,1\n" * 5000 + b"\xe9,1\n")
    assert table.column("a").categories == ["x", "é"]
    assert [notice.code for notice in table.notices] == ["encoding_assumed"]


def test_column_group_headings_are_skipped():
    rows = "".join(f"{i / 2},{i},{i / 4}\n" for i in range(9))
    table = read_table(f"Inputs,,Output\na,b,y\n{rows}".encode())
    assert (table.names, table.n_rows) == (["a", "b", "y"], 9)
    assert "Inputs" in table.notices[0].message
