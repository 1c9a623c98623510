"""Excel and OpenDocument workbooks."""

import io
import zipfile
from datetime import date, time, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from riskhull import InputError, read_table
from riskhull.core import limits
from riskhull.core.limits import TooLargeError
from riskhull.preprocessing.encoder import TableEncoder
from tests.support.columns import get_values

EXAMPLES = Path(__file__).parents[2] / "examples"
FORMATS = {date: "dd/mm/yy", time: "hh:mm", timedelta: "[h]:mm"}
ROWS = [["a", "b"], [1, "x"], [2, "y"]]


def write_xlsx(rows=None, *, corner=(0, 0), hidden=(), distant_cell=None, **sheets):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        formats = {
            cell_type: book.add_format({"num_format": text}) for cell_type, text in FORMATS.items()
        }
        for name, lines in (sheets or {"Sheet1": rows}).items():
            sheet = book.add_worksheet(name)
            for row, line in enumerate(lines, corner[0]):
                for column, cell in enumerate(line, corner[1]):
                    sheet.write(row, column, cell, formats.get(type(cell)))
            if name in hidden:
                sheet.hide()
            if distant_cell:
                sheet.write(*distant_cell, formats[date])
    return output.getvalue()


def write_ods(rows):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return output.getvalue()


def format_ods_row(value, columns, rows):
    content = "" if value is None else f'office:value-type="float" office:value="{value}"'
    return (
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell {content} '
        f'table:number-columns-repeated="{columns}"/></table:table-row>'
    )


LAYOUTS = {
    "plain": lambda rows: write_xlsx(rows),
    "offset": lambda rows: write_xlsx(rows, corner=(3, 2)),
    "titled": lambda rows: write_xlsx([["Export"], ["Made", date(2024, 1, 1)], [], *rows]),
    "footer": lambda rows: write_xlsx([*rows, ["Total", 5], [], ["Source: our books"]]),
    "repeated header": lambda rows: write_xlsx([*rows[:70], rows[0], *rows[70:]]),
    "notes first": lambda rows: write_xlsx(Notes=[["Read me"], ["Twice"]], Data=rows, Empty=[]),
    "hidden lookups": lambda rows: write_xlsx(Data=rows, Lists=ROWS, hidden=["Lists"]),
    "distant formatting": lambda rows: write_xlsx(rows, distant_cell=(1_000_000, 16_000, None)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["churn", "rents"])
def test_workbook_and_csv_give_equal_features(name, layout):
    frame = pl.read_csv(EXAMPLES / f"{name}.csv", try_parse_dates=True)[:120]
    clean = read_table(frame.write_csv().encode())
    table = read_table(LAYOUTS[layout]([frame.columns, *frame.rows()]))
    assert [(c.name, c.type) for c in table.describe()] == [
        (c.name, c.type) for c in clean.describe()
    ]
    encoder = TableEncoder.fit(clean, standardize=True)
    np.testing.assert_allclose(*(encoder.transform(source)[0].dense for source in (table, clean)))
    assert bool(table.notices) == (layout not in ("plain", "offset", "distant formatting"))


def test_cells_keep_their_type_and_value():
    typed = {
        "day": ([date(1970, 1, 2), None, date(1970, 1, 3)], [86_400, None, 172_800]),
        "clock": ([time(13, 8), None, time(0, 0)], ["13:08:00", None, "00:00:00"]),
        "wait": ([timedelta(hours=36), None, timedelta(hours=1)], [129_600, None, 3600]),
        "tiny": ([1.25e-12, None, "?"], [1.25e-12, None, None]),
        "third": ([1 / 3, None, "?"], [1 / 3, None, None]),
        "code": (["007", None, "010"], ["007", None, "010"]),
        "version": (["3.1", None, "3.10"], ["3.1", None, "3.10"]),
        "country": (["NA", None, "None"], ["NA", None, "None"]),
        "flag": ([True, None, False], [1, None, 0]),
    }
    table = read_table(
        write_xlsx([typed, *zip(*(written for written, _ in typed.values()), strict=True)])
    )
    assert {name: get_values(table, name) for name in typed} == {
        n: v for n, (_, v) in typed.items()
    }
    assert table.column("day").storage == "date"


def test_late_cell_outside_table_does_not_shift_columns():
    table = read_table(
        write_xlsx([["a", "b"], *[[1, 2]] * 200], corner=(0, 1), distant_cell=(150, 0, "x"))
    )
    assert (table.names, set(get_values(table, "a"))) == (["Unnamed: 0", "a", "b"], {1})


def test_sheet_option_selects_table():
    body = write_xlsx(First=ROWS, **{"2024": [["c", "d"], [1, 2]]})
    for sheet, names in (("first", ["a", "b"]), (2, ["c", "d"]), ("2024", ["c", "d"])):
        assert read_table(body, sheet=sheet).names == names
    for sheet in (None, "Third", 0):
        with pytest.raises(InputError, match="'First', '2024'") as error_info:
            read_table(body, sheet=sheet)
        assert error_info.value.field == "sheet"


def test_options_locate_header():
    assert get_values(read_table(write_xlsx(ROWS[1:], corner=(2, 1)), header=False), "x0") == [1, 2]
    assert read_table(write_xlsx([["by", "me"], *ROWS]), skip_lines=1).names == ["a", "b"]
    assert read_table(write_xlsx(ROWS[:1])).names == ["a", "b"]


def test_ods_sheet_is_read():
    body = write_ods(format_ods_row(1.5, 2, 3) + format_ods_row(None, 1024, 1_000_000))
    assert get_values(read_table(body, header=False), "x1") == [1.5] * 3


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (write_xlsx([]), "is empty"),
        (write_xlsx(ROWS)[:-200], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (write_xlsx(ROWS, distant_cell=(1_000_000, 16_000, 1)), "10,000 columns"),
        (write_xlsx(ROWS, distant_cell=(1_000_000, 90, 1)), "nearly empty"),
        (write_ods(format_ods_row(1, 1000, 1_000_000)), "100,000,000 cells"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_workbook_error_states_cause(body, cause):
    with pytest.raises(InputError, match=cause):
        read_table(body)


@pytest.mark.parametrize("rows", [[["x" * 30_000]] * 10, [[1, 2]] * 3000], ids=["shared", "xml"])
def test_expansion_is_limited(monkeypatch, rows):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 100_000)
    with pytest.raises(TooLargeError, match="expands past the limit"):
        read_table(write_xlsx(rows))
