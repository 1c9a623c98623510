"""Dates, periods, time zones and signed amounts, in training and at prediction."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from riskhull import InputError
from riskhull.core.serialization import deserialize, serialize
from riskhull.io import read_table
from riskhull.parsing.dates import format_date
from riskhull.schema.schema import infer_schema
from riskhull.tables.column_format import ColumnFormat
from riskhull.tables.inference import infer_format, infer_type
from riskhull.tables.sources import as_column, as_table
from workers.storage.table_blob import dump_table, load_table

PARIS = ZoneInfo("Europe/Paris")
DAYS = [datetime(2023, 1, 2) + timedelta(day) for day in range(40)]


def parse(training, request=None, name="c"):
    column_format = deserialize(ColumnFormat, serialize(infer_format(as_column(training, name))))
    return column_format.parse(as_column(training if request is None else request, name)).values


def parse_dates(*args, **kwargs):
    return list(map(format_date, parse(*args, **kwargs).tolist()))


def read_column(text, **options):
    return load_table(dump_table(read_table(text.encode(), **options))).columns[0]


@pytest.mark.parametrize(
    ("expected", "texts"),
    {
        "2015-04-01": "Apr-15|Apr 15|Apr'15|APR15|Apr2015|April, 2015|2015 Apr|2015-Apr|04/2015"
        "|4-2015|2015/4|2015M04|2015m4|avril 2015|2015年4月|2015년 4월|2015Q2|2015-Q2|2015 q2"
        "|Q2 2015|Q2-15|Q2'15|2Q15|2Q2015|15Q2|FY2015 Q2|2nd Quarter 2015|2015T2|2015年第二季度",
        "2015-07-01": "2015H2|2015-S2|H2 2015",
        "2023-01-30": "2023-W05|2023W05|2023W5|2023-W05-1|W05 2023|Week 5, 2023|KW 5/2023"
        "|2023-01-30/2023-02-05|2023年1月30日|2023년 1월 30일|2023. 1. 30.|令和5年1月30日"
        "|2023年1月30日(月)|30. Januar 2023|30 de enero de 2023|2023-Jan-30",
        "2023-02-01": "2023-W05-3|2023W053",
        "2023-03-06": "2023-W10",
        "2023-03-13": "2023W11",
        "2023-01-30T15:05:00": "2023年1月30日 15時5分|2023年1月30日 下午3:05|2023년 1월 30일 15:05",
    }.items(),
)
def test_periods_and_other_scripts_are_dates(expected, texts):
    actual = {text: parse_dates([text])[0] for text in texts.split("|")}
    assert actual == dict.fromkeys(actual, expected)


@pytest.mark.parametrize(
    "texts",
    [[f"{day:%b-%d}" for day in DAYS], ["Lot-15", "Box-16"], ["Q1", "Q2"], ["CR17", "DR18"]],
)
def test_codes_and_days_without_a_year_are_categories(texts):
    assert infer_type(as_column(texts)) == "category"


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("date", lambda day: int(f"{day:%Y%m%d}")),
        ("OrderDateKey", lambda day: f"{day:%Y%m%d}"),
        ("time", lambda day: int(f"{day:%Y%m%d%H%M}")),
        ("sold_on", lambda day: (day - datetime(1899, 12, 30)).days),
        ("timestamp", lambda day: day.replace(tzinfo=UTC).timestamp()),
        ("created_at", lambda day: int(day.replace(tzinfo=UTC).timestamp()) * 1000),
        ("ts", lambda day: int(day.replace(tzinfo=UTC).timestamp()) * 10**9),
    ],
)
def test_numbers_are_dates_where_name_and_values_agree(name, encode):
    numbers, expected = list(map(encode, DAYS)), [f"{day:%F}" for day in DAYS]
    assert parse_dates(numbers, name=name) == parse_dates(numbers, expected, name=name) == expected
    table = as_table({"c": numbers})
    assert infer_schema(table)["c"].type == "number"
    assert infer_schema(table, {"time_column": table.column("c")})["c"].type == "date"


def test_numeric_months_and_weeks_are_dates():
    assert parse_dates([201511, 201512, 201601], name="month")[2] == "2016-01-01"
    assert parse_dates([202305, 202352], name="week") == ["2023-01-30", "2023-12-25"]


@pytest.mark.parametrize(
    ("name", "start"),
    [("day", 1), ("time", 30_000), ("sales_to_date", 45_000), ("date", 20231340), ("year", 2000)],
)
def test_other_numbers_stay_numbers(name, start):
    assert infer_format(as_column(range(start, start + 40), name)).value_type == "integer"


@pytest.mark.parametrize("n_days", [20, 120])
@pytest.mark.parametrize(
    "convert",
    [list, pd.Series, pl.Series, lambda times: list(map(str, times))],
    ids=["list", "pandas", "polars", "text"],
)
def test_dates_keep_the_local_clock_across_a_clock_change(convert, n_days):
    training = [datetime(2024, 3, 1, tzinfo=PARIS) + timedelta(day) for day in range(n_days)]
    assert parse_dates(convert(training)) == [f"{day:%F}" for day in training]
    summer = datetime(2024, 7, 5, tzinfo=PARIS)
    in_tokyo = summer.astimezone(ZoneInfo("Asia/Tokyo"))
    for request in (summer, summer.astimezone(UTC), in_tokyo, summer.replace(tzinfo=None)):
        assert parse_dates(convert(training), convert([request])) == ["2024-07-05"]


def test_zoned_parquet_keeps_its_zone_in_a_stored_table():
    frame = pd.DataFrame({"c": pd.date_range("2024-03-29", periods=4, tz="Europe/Paris")})
    column = load_table(dump_table(read_table(frame.to_parquet()))).column("c")
    assert parse_dates(column) == parse_dates(["2024-01-01"], column)
    assert parse_dates(column) == ["2024-03-29", "2024-03-30", "2024-03-31", "2024-04-01"]


def test_format_of_an_older_model_converts_to_utc():
    values = ColumnFormat(value_type="date").parse(as_column(["2024-03-05 00:00+01:00"])).values
    assert format_date(values[0]) == "2024-03-04T23:00:00"


@pytest.mark.parametrize(
    "values",
    [
        {"3,583.21 DR": -3583.21, "763.66 CR": 763.66, "12Dr": -12, "5.5 Cr.": 5.5, "DR 2": -2},
        {"12.50 CR": -12.5, "40.00": 40},
        {"1.234,50 DR": -1234.5, "3,5 CR": 3.5},
        {"₹5 Cr": 5e7, "₹2.5 Cr": 2.5e7, "₹50.5": 50.5},
        {"1 dollar": 1, "12.5 dollars": 12.5, "-3 Euros": -3, "Rs. 1,20,000": 120_000},
        {"SEK 12,5": 12.5, "(40 AUD)": -40, "500円": 500, "A$7": 7, "12,- Kč": 12, "9,-": 9},
    ],
)
def test_amounts_are_signed_numbers(values):
    assert parse(list(values)).tolist() == list(values.values())


@pytest.mark.parametrize(
    ("training", "text", "expected"),
    [
        ([58.2, 12.1, 90], "45%", 45),
        ([0.582, 0.121, 0.9], "45%", 0.45),
        (["58%", "120%"], "45%", 0.45),
        (["58%", "120%"], "0.45", 0.45),
    ],
)
def test_percent_is_read_in_the_training_unit(training, text, expected):
    assert parse(training, read_column(f"c,b\n{text},x\n")).tolist() == [expected]
    assert parse(training, [text, 0.5])[0] == expected


@pytest.mark.parametrize(("training", "value"), [([0.5, 2.5], "45%"), (["58%", "12%"], 45)])
def test_percent_of_unknown_scale_is_rejected(training, value):
    with pytest.raises(InputError, match=r"in row 1.*percent sign"):
        parse(training, [value])


US, GERMAN = 'c,b\n"7,936",5.5\n"1,022",3.7\n', "c\tb\n7.936\t5,5\n1.022\t3,7\n"


@pytest.mark.parametrize(
    ("training", "request_text", "expected"),
    [
        (US, 'c,b\n"2,500",5\n', 2500),
        (US, "c,b\n2.500,5\n", 2.5),
        (US, "c;b\n2.500,5;5\n", 2500.5),
        (GERMAN, "c\tb\n2.500\t5\n", 2500),
        (GERMAN, "c;b\n2,500;5\n", 2.5),
        (GERMAN, "c,b\n2.5,5\n", 2.5),
        ("c;b\n5,5;x\n7,25;y\n", "c,b\n5.125,x\n", 5.125),
        ("c,b\n5.5,x\n7.25,y\n", "c;b\n5,125;0,5\n", 5.125),
    ],
)
def test_stored_separator_reads_a_request(training, request_text, expected):
    assert parse(read_column(training), read_column(request_text)).tolist() == [expected]


@pytest.mark.parametrize(
    ("training", "text", "decimal", "expected"),
    [
        (US, "c;b\n2.500;5,5\n", "comma", 2500),
        (US, "c;b\n2,500;5,5\n", "comma", 2.5),
        (GERMAN, "c,b\n2.125,5.5\n", "point", 2.125),
    ],
)
def test_file_that_contradicts_the_stored_separator_needs_the_option(
    training, text, decimal, expected
):
    with pytest.raises(InputError, match=r"in row 1.*`decimal=comma`"):
        parse(read_column(training), read_column(text))
    assert parse(read_column(training), read_column(text, decimal=decimal)).tolist() == [expected]


def test_typed_number_beside_a_text_keeps_its_value():
    np.testing.assert_array_equal(parse(read_column(GERMAN), [7.936, "7.936"]), [7.936, 7936])
