"""Parsing of values and labels in their common notations."""

import unicodedata
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from riskhull import RobustRidge
from riskhull.core.errors import InputError
from riskhull.io import read_table
from riskhull.parsing.dates import parse_date
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.target import Target, find_missing_targets, make_missing_target_notices
from riskhull.schema.task import fit_target, infer_task
from riskhull.tables.inference import infer_format, infer_type, parse_numbers
from riskhull.tables.sources import as_column, as_table

NEAR_TEN = np.random.default_rng(0).normal(10, 1, 60).round(2).tolist()


def encode(training, request=None):
    """Return one column's unscaled features for `request`, and the notice messages by code."""
    encoder = TableEncoder.fit(
        as_table({"c": training, "other": [1] * len(training)}), standardize=False
    )
    features, notices = encoder.transform(as_table({"c": training if request is None else request}))
    return features.dense, {notice.code: notice.message for notice in encoder.notices + notices}


def get_year(days):
    return (datetime(1970, 1, 1) + timedelta(days)).year


@pytest.mark.parametrize(
    ("value_type", "values"),
    [
        ("time", {"13:08:22": 47302, "13:08": 47280, "0:05": 300, "09:00:00.5": 32400.5}),
        ("time", {"1:08 PM": 47280, "12:30am": 1800, "9 a.m.": 32400, "1.08 pm": 47280}),
        ("time", {"13:08:22Z": 47302, "13:08 EST": 47280, "13:08+02:00": 47280, "24:00": 86400}),
        ("duration", {"0 days 02:38:42": 9522, "1 day, 2:03:04": 93784, "2 days": 172800}),
        ("duration", {"-1 days +23:00:00": -3600, "36:15:00": 130500, "1.02:00:00": 93600}),
        ("duration", {"59:30": 3570, "1:02:03": 3723, "1:23.5": 83.5, "21:30": 1290}),
        ("duration", {"1h 30m": 5400, "45 min": 2700, "2 Hours and 5 seconds": 7205, "0": 0}),
        ("duration", {"PT1H30M": 5400, "P1DT0.5S": 86400.5, "1h05": 3900, "250ms": 0.25}),
        ("number", {"$1.2M": 1.2e6, "$850K": 85e4, "$950,000": 95e4, "-$3.1bn": -3.1e9}),
        ("number", {"€1,25 Mio.": 1.25e6, "1,5k €": 1500, "€12,5": 12.5, "(€2m)": -2e6}),
        ("number", {"2.3 million": 2.3e6, "1.1B": 1.1e9} | {f"{n}k": n * 1e3 for n in range(9)}),
    ],
)
def test_quantities_parse_to_expected_values(value_type, values):
    column = as_column(list(values))
    assert infer_type(column) == value_type
    assert parse_numbers(column).values.tolist() == list(values.values())


@pytest.mark.parametrize(
    "values",
    [
        ["4K", "8K", "2K"],
        ["2D", "3D", "4H"],
        ["2:1", "16:9", "4:3"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABK"],
    ],
)
def test_codes_are_not_quantities(values):
    assert infer_type(as_column(values * 3)) == "category"


def test_abbreviated_number_among_plain_numbers_is_expanded():
    table = read_table(b"price,y\n$1.2M,1\n" + b"".join(b"$%d,1\n" % n for n in range(500, 540)))
    features, notices = TableEncoder.fit(table, standardize=False).transform(table)
    assert features.dense[0].tolist() == [1_200_000]
    assert "'$1.2M' in row 1 of 'price' as 1,200,000" in notices[0].message
    assert encode(NEAR_TEN, ["1.5k", "5 m"])[0].ravel().tolist() == [1500, sorted(NEAR_TEN)[30]]


def test_magnitudes_convert_to_the_training_unit():
    features, _ = encode([f"{count}K" for count in range(20)], ["850K", "1.2M", "3k"])
    assert features.ravel().tolist() == [850, 1200, 3]


def test_abbreviated_target_adds_notice():
    notices = []
    assert fit_target(as_column(["$1.2M", "$900"]), "regression", notices)[1][0] == 1_200_000
    assert "as 1,200,000" in notices[0].message


def test_time_of_day_is_continuous_at_midnight():
    training = [f"{hour}:{minute}" for hour in range(24) for minute in (10, 40)]
    before, after, noon = encode(training, ["23:59", "12:01 AM", "12:00:00"])[0]
    assert [before[0], after[0], noon[0]] == [86340, 60, 43200]
    assert np.abs(before - after)[1:].max() < 0.01 < np.abs(before - noon)[1:].max()
    for typed in ([time(23, 59)], pl.Series([time(23, 59)])):
        assert np.array_equal(encode(training, typed)[0][0], before)


def test_typed_and_text_durations_agree():
    typed = pd.Series(pd.to_timedelta(np.arange(20) * 9522, unit="s"))
    written = [str(each) for each in typed]
    for training, request in ((typed, written), (written, typed)):
        assert encode(training, request)[0].ravel().tolist() == [9522 * n for n in range(20)]
    assert encode(typed, [*written, "NaT"])[0].ravel()[1] == 9522


def test_durations_are_regression_and_time_slots_are_classes():
    laps, notices = as_column([f"1:{second:02}.5" for second in range(30)]), []
    assert infer_task(laps, None, "auto", ("classification", "regression"), []) == "regression"
    assert fit_target(laps, "regression", notices)[1][0] == 60.5
    assert "seconds" in notices[0].message
    slots = as_column(["08:00", "12:00", "16:00"] * 9)
    assert infer_task(slots, None, "auto", ("classification", "regression"), []) != "regression"


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-05 13:08:00 EST",
        "2024-03-05 19:08 CET",
        "03/05/2024 11:08 AM PDT",
        "2024-03-05 23:38:00 IST",
        "Tue Mar  5 13:08:00 EST 2024",
        "Tue, 05 Mar 2024 18:08:00 GMT",
        "Tue Mar 05 2024 19:08:00 GMT+0100 (Central European Time)",
        "05/Mar/2024:11:08:00 -0700",
        "2024-03-05 13:08:00 -0500 EST",
        "2024-03-05 13:08:00 UTC-5",
        "2024-03-05 13:08:00 America/New_York",
        "2024-03-05T19:08:00+01:00[Europe/Paris]",
        "March 5, 2024 at 6:08 p.m.",
        "05MAR2024:18:08:00",
        "20240305T180800Z",
        "20240305 13:08:00 EST",
        "2024-03-05 13:08 Eastern Standard Time",
        "2024-03-05 19:08:00 Central European Time",
    ],
)
def test_time_zones_convert_to_utc(text):
    assert parse_date(text, "month_first") == datetime(2024, 3, 5, 18, 8, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("template", ["06/15/{:02}", "15-Jun-{:02}", "15.06.{:02} 10:30"])
@pytest.mark.parametrize(
    ("first", "last"), [(1945, 1999), (1930, 2005), (1995, 2030), (1925, 1960)]
)
def test_two_digit_years_stay_contiguous(template, first, last):
    years = list(range(first, last + 1))
    short = [template.format(year % 100) for year in years]
    column = as_column(short)
    assert [get_year(s / 86400) for s in infer_format(column).parse(column).values] == years
    days, notices = encode([f"{year}-06-15" for year in years], short)
    assert [get_year(day) for day in days[:, 0]] == years
    assert ("cells_reread" in notices) == (first < 1969)


@pytest.mark.parametrize("labels", [("no", "yes"), ("N", "Y"), ("FALSE", "TRUE"), ("nein", "ja")])
@pytest.mark.parametrize("n_yes", [10, 30])
def test_boolean_spellings_are_equivalent(labels, n_yes):
    training = [labels[1]] * n_yes + [labels[0]] * (40 - n_yes)
    no, yes = encode(training, list(labels))[0].ravel()
    for request in ([False, True], ["false", "True"], [0, 1], ["n", "y"], ["No", "YES"]):
        assert encode(training, request)[0].ravel().tolist() == [no, yes]
    for unknown in encode(training, [None, "perhaps"])[0].ravel():
        assert unknown == pytest.approx(no + (yes - no) * n_yes / 40)


def test_booleans_match_yes_and_no_among_other_categories():
    training = ["Yes", "No", "No internet service"] * 5
    assert np.array_equal(encode(training, [False, True])[0], encode(training, ["No", "Yes"])[0])


@pytest.mark.parametrize(
    "sentinel", [-999, -9999, -99, -1, 99, 999, 99999, -999.25, np.float32(-999.9), -32768, 1e30]
)
def test_sentinel_is_missing(sentinel):
    values, clean = [float(sentinel)] * 3 + NEAR_TEN, [None] * 3 + NEAR_TEN
    features, notices = encode(values)
    assert np.array_equal(features, encode(clean)[0])
    assert "in row 1 of column 'c' and 2 more" in notices["placeholder_values"]
    assert np.array_equal(encode(values, values[:1])[0], features[:1])
    empty = find_missing_targets(as_column(values), None)
    assert np.flatnonzero(empty).tolist() == [0, 1, 2]
    assert make_missing_target_notices(as_column(values), empty)[1].code == "placeholder_values"


def test_multiple_and_unseen_sentinels_are_missing():
    assert encode([-9999, -999, 999, *NEAR_TEN])[0][:4, 1].tolist() == [1, 1, 1, 0]
    assert encode([-999, *range(0, 50_000, 999)])[0][0, 1] == 1
    features, notices = encode(NEAR_TEN, [-999, 1000, 999])
    assert features.ravel().tolist() == [sorted(NEAR_TEN)[30], 1000, 999]
    assert "'-999' in row 1" in notices["placeholder_values"]


@pytest.mark.parametrize(
    "sentinel", ["9999-12-31", "9999-12-31 23:59:59", "1900-01-01", "1970-01-01"]
)
def test_sentinel_date_is_missing(sentinel):
    days = [f"2024-{month:02}-15" for month in range(1, 13)]
    features, notices = encode([sentinel, *days])
    assert np.array_equal(features, encode([None, *days])[0])
    assert sentinel in notices["placeholder_values"]
    assert "placeholder_values" not in encode([f"{year}-01-01" for year in range(1970, 1990)])[1]


@pytest.mark.parametrize(
    "values",
    [
        [*range(0, 100, 3)],
        [*range(-999, 1000, 37)],
        [9.99, 19.99, 49.99, 999.99],
        [9, 19, 29, 999],
        [-1, 0, 1, 2, 3],
        [0, 999],
    ],
)
def test_real_nines_are_not_sentinels(values):
    assert encode(values * 2)[0].ravel().tolist() == values * 2
    assert not find_missing_targets(as_column(values * 2), "regression").any()


def infer_classes(labels):
    column, notices = as_column(labels), []
    kept = column.take(np.flatnonzero(~find_missing_targets(column, None)))
    target, encoded = fit_target(kept, "classification", notices)
    assert encoded.min() == 0
    return target.classes


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["MALE", "FEMALE", "NA"], ["FEMALE", "MALE"]),
        (["OK", "NG", "NA", "n.a."], ["NG", "OK"]),
        (["A", "B", "C", "NA"], ["A", "B", "C"]),
        (["NA", "BW", "KE", "NG"], ["BW", "KE", "NA", "NG"]),
        (["Yes", "Yes", "yes", "No", "No", "no", "NO"], ["No", "Yes"]),
        (["yes", "yes", "Y", "no", "no", "false"], ["no", "yes"]),
        ([">50K", ">50K.", ">50K.", "<=50K", "<=50K."], ["<=50K", ">50K"]),
        (["café", "café", unicodedata.normalize("NFD", "café"), "thé"], ["café", "thé"]),
        (["Very good", "Very good", "VERY  GOOD", "bad"], ["Very good", "bad"]),
        (["hid", "hId", "had", "hAd"], ["hAd", "hId", "had", "hid"]),
        (["MALE", "FEMALE", "."], ["FEMALE", "MALE"]),
        ([".", ",", "!"], ["!", ",", "."]),
        (["M", "M", "m", "F", "F", "f"], ["F", "M"]),
        (["HIV positive", "HIV positive", "hiv positive", "well"], ["HIV positive", "well"]),
        (["ham", "ham", "ham\u200b", "spam"], ["ham", "spam"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["a", "A", "b", "B"], ["A", "B", "a", "b"]),
        (["Y", "N", "T"], ["N", "T", "Y"]),
        ([0, 1, -999], [0, 1]),
        ([1, 2, 99], [1, 2, 99]),
    ],
)
def test_labels_merge_into_expected_classes(labels, classes):
    assert infer_classes(labels * 6) == classes


@pytest.mark.parametrize("labels", [["a", "A", "b"], [">50K", ">50k", "<=50K"], ["hid", "hId"]])
def test_classes_differing_only_in_case_add_notice(labels):
    notices = []
    fit_target(as_column(labels * 6), "classification", notices)
    assert [notice.code for notice in notices] == ["similar_labels"]
    assert repr(labels[0]) in notices[0].message and repr(labels[1]) in notices[0].message


def test_24_hour_time_accepts_pm_suffix():
    assert parse_numbers(as_column(["13:08 PM", "01:08 PM"])).values.tolist() == [47_280] * 2


def test_merged_labels_add_notice_and_match_at_evaluation():
    notices = []
    target, _ = fit_target(as_column(["Yes", "Yes", "yes", "No"] * 6), "classification", notices)
    assert "'yes' as 'Yes'" in notices[0].message
    request = as_column(["YES", "false", "NA", "no."])
    table, truth, _ = target.select_labelled_rows(as_table({"a": [1, 2, 3, 4]}), request)
    assert (len(table), truth.tolist()) == (3, [1, 0, 0])
    regions = Target(task="classification", name="y", classes=["EU", "NA"])
    assert not regions.find_missing(as_column(["NA", "NA"])).any()


def test_numerically_equal_codes_stay_distinct():
    rows = "".join(f"{code},{y}\n" for code, y in [("3.1", 0), ("3.10", 10), ("3.2", 20)] * 9)
    table = read_table(f"version,y\n{rows}".encode())
    model = RobustRidge(categorical=["version"], task="regression").fit(*table.split_target("y"))
    for code, y in (("3.1", 0), ("3.10", 10), ("3.20", 20)):
        request = read_table(f"version,other\n{code},a\n".encode())
        assert model.predict(request) == pytest.approx([y], abs=1)


@pytest.mark.parametrize("source", [dict, pd.DataFrame, pl.DataFrame])
def test_nested_column_must_be_ignored(source):
    X = source({"a": NEAR_TEN, "tags": [["p", "q"]] * 60})
    assert RobustRidge(ignore=["tags"]).fit(X, NEAR_TEN).predict(X) == pytest.approx(NEAR_TEN, 0.01)
    with pytest.raises(InputError, match=r"'tags' holds lists.*`ignore`"):
        RobustRidge().plan(X, NEAR_TEN)
