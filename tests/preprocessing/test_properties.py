"""Property tests: any input gives a valid table and features, or an InputError."""

import contextlib
import csv
import io
import json
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from riskhull.core import serialization
from riskhull.core.errors import InputError
from riskhull.core.options import JobOptions
from riskhull.io import read_table
from riskhull.model_selection.preparation import prepare_table
from riskhull.parsing.dates import parse_date, to_timestamp
from riskhull.parsing.numbers import parse_number
from riskhull.pipeline.subsampling import subsample_rows
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table
from workers.storage.table_blob import dump_table, load_table

few_examples = settings(max_examples=80, derandomize=True, deadline=None, database=None)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

EDGE_CASES = [
    "",
    " ",
    "NA",
    "?",
    "007",
    "1",
    "-2.5",
    "1,5",
    "1,234",
    "inf",
    "1e999",
    "true",
    "²",
    "x",
]
EDGE_CASES += ["2024-01-31", "01/02/2024", "13/02/2024", "5 kg", "9" * 30, "Total", "#", "é", "\0"]
FILE_PREFIXES = [
    b"",
    b"\x1f\x8b",
    b"PAR1\0",
    b"\xff\xfe",
    b'{"',
    b"a,b\n",
    b"PK\x03\x04",
    b"\xff" * 4,
]
FILE_PREFIXES += [b"ARROW1\0", b"\xd0\xcf\x11\xe0", b"1 1:2\n", b"@attribute a real\n@data\n"]
any_value = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.sampled_from(EDGE_CASES),
    st.text(max_size=4),
)


@st.composite
def row_lists(draw, width=3):
    """Each column draws on a few values, so that every type gets inferred."""
    pools = [draw(st.lists(any_value, min_size=1, max_size=4)) for _ in range(width)]
    rng = np.random.default_rng(draw(st.integers(0, 100)))
    return [
        [pool[rng.integers(len(pool))] for pool in pools] for _ in range(draw(st.integers(1, 24)))
    ]


@few_examples
@given(st.lists(st.sampled_from([*EDGE_CASES, *',,,;;\t"\n\n\n\r[{', "a,b\n"]), max_size=40))
def test_any_text_parses_or_raises_input_error(pieces):
    with contextlib.suppress(InputError):
        table = read_table("".join(pieces).encode())
        assert {len(column) for column in table.columns} == {table.n_rows}
        assert load_table(dump_table(table)).describe() == table.describe()


@few_examples
@given(st.sampled_from(FILE_PREFIXES), st.binary())
def test_any_bytes_parse_or_raise_input_error(start, rest):
    with contextlib.suppress(InputError):
        assert read_table(start + rest).names


@few_examples
@given(
    st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text("ab,;\t\"'\n é")),
        min_size=1,
        max_size=70,
    ),
    st.sampled_from(",;\t"),
)
def test_values_round_trip_through_csv(rows, separator):
    rows = [(0.5, "first"), *((x, f"<{text}>") for x, text in rows if abs(x) < 1e100)]
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows([("number", "text"), *rows])
    number, text = read_table(out.getvalue().encode()).columns
    assert list(zip(number.values, [text.categories[i] for i in text.values], strict=True)) == rows


@few_examples
@given(row_lists(), row_lists(), st.booleans())
def test_features_are_finite_and_equal_after_serialization(training, request, standardize):
    with contextlib.suppress(InputError):
        encoder = TableEncoder.fit(as_table(training), standardize=standardize)
        loaded = serialization.deserialize(TableEncoder, serialization.serialize(encoder))
        for rows in (training, request):
            X = encoder.transform(as_table(rows))[0].dense
            assert X.shape == (len(rows), len(encoder.features))
            assert np.isfinite(X).all()
            assert np.array_equal(loaded.transform(as_table(rows))[0].dense, X)


@few_examples
@given(
    row_lists(4),
    st.fixed_dictionaries(
        {},
        optional={
            "task": st.sampled_from(["classification", "regression"]),
            "holdout": st.sampled_from([0.2, 0.9]),
            "class_weight": st.just("balanced"),
            "categorical": st.just(["x0"]),
        },
    ),
    st.sampled_from([None, None, "weight_column", "group_column", "time_column"]),
)
def test_prepared_table_can_be_encoded_and_split(rows, options, role):
    try:
        prepared = prepare_table(
            [row[:-1] for row in rows],
            [row[-1] for row in rows],
            options=JobOptions(**options, **({role: "x1"} if role else {})),
            method="any",
            tasks=("classification", "regression"),
        )
    except InputError:
        return
    prepared = subsample_rows(prepared, min(len(prepared.y), 12), [prepared.splitter])[1]
    encoder = TableEncoder.fit(prepared.table, prepared.schema, standardize=True)
    X = encoder.transform(prepared.table)[0].dense
    assert len(X) == len(prepared.y) == len(prepared.weights)
    assert np.isfinite(prepared.y).all()
    assert prepared.weights.min() > 0
    assert prepared.weights.mean() == pytest.approx(1)
    assert all(
        len(split.train) and len(split.validation) for split in prepared.splitter.make_folds()
    )
    if classes := prepared.target.classes:
        assert set(prepared.y) == set(range(len(classes)))
        json.dumps(classes, allow_nan=False)


@few_examples
@given(st.integers(-(10**12), 10**12))
def test_formatted_numbers_round_trip(cents):
    text = f"{cents / 100:,.2f}"
    assert parse_number(text, ".") == cents / 100
    for swap in (".,", " ,", "',"):
        assert parse_number(text.translate(str.maketrans(",.", swap)), ",") == cents / 100


@few_examples
@given(st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)))
def test_formatted_dates_round_trip(value):
    value = value.replace(microsecond=0)
    for pattern in ("%Y/%m/%d %X", "%d.%m.%y %X", "%a, %d %b %Y %I:%M:%S %p", "%FT%XZ"):
        assert parse_date(value.strftime(pattern), "day_first") == to_timestamp(value)
    assert (
        parse_date(value.strftime("%m/%d/%Y %X -0130"), "month_first") == to_timestamp(value) + 5400
    )
