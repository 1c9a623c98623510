"""The schema is inferred once, and decides how every later row is parsed."""

from datetime import date, timedelta

import numpy as np
import pytest

from riskhull import InputError, Model, RobustRidge
from riskhull.core.serialization import deserialize, serialize
from riskhull.io import read_table
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.schema import infer_schema
from riskhull.tables.sources import as_table

DAYS = [date(2023, 1, 1) + timedelta(7 * week) for week in range(40)]
DAY_FIRST = [f"{day:%d/%m/%Y}" for day in DAYS]
ISO_DATES = [str(day) for day in DAYS]
GROUPED = [f"{1000.5 + 75 * index:,}" for index in range(40)]
DECIMAL_COMMA = [f"{index},5" for index in range(40)]
FLOATS = [index + 0.5 for index in range(40)]


def fit_stored_encoder(values):
    encoder = TableEncoder.fit(as_table({"c": values}), standardize=False)
    return deserialize(TableEncoder, serialize(encoder))


def encode(encoder, values):
    return encoder.transform(as_table({"c": values}))[0].dense[:, 0].tolist()


def count_days(year, month, day):
    return (date(year, month, day) - date(1970, 1, 1)).days


def test_schema_has_type_format_and_role():
    table = as_table(
        {
            "id": range(40),
            "shop_id": [1, 2, 3, 4] * 10,
            "day": DAY_FIRST,
            "mass": [f"{value} kg" for value in DECIMAL_COMMA],
            "note": [f"the {['red', 'blue'][i % 2]} box is in bay {i}" for i in range(40)],
            "weight": FLOATS,
        }
    )
    roles = {"weight_column": table.column("weight"), "time_column": table.column("day")}
    schema = infer_schema(table, roles)
    assert {each.name: (each.type, each.role) for each in schema.columns} == {
        "id": ("category", "identifier"),
        "shop_id": ("category", "feature"),
        "day": ("date", "feature"),
        "mass": ("number", "feature"),
        "note": ("text", "feature"),
        "weight": ("number", "metadata"),
    }
    assert schema["day"].format.date_order == "day_first"
    assert (schema["mass"].format.decimal_separator, schema["mass"].format.unit) == (",", " kg")
    assert schema.role_columns == {"weight_column": "weight", "time_column": "day"}


@pytest.mark.parametrize(
    ("training", "value", "other", "expected"),
    [
        (DAY_FIRST, "04/11/2023", "2023-11-14", count_days(2023, 11, 4)),
        (ISO_DATES, "14/11/2023", "11/14/2023", count_days(2023, 11, 14)),
        (GROUPED, "2,500", "3,5", 2500),
        (DECIMAL_COMMA, "2,500", "3.5", 2.5),
        (FLOATS, "3,5", "1.5", 3.5),
        (FLOATS, "0:01:30", "7", 90),
        (FLOATS, "yes", "7", 20.5),
        ([0, 1] * 20, "yes", "7", 1),
    ],
)
def test_value_is_parsed_independently_of_other_rows(training, value, other, expected):
    encoder = fit_stored_encoder(training)
    assert encode(encoder, [value])[0] == encode(encoder, [value, other, other])[0] == expected


@pytest.mark.parametrize(
    ("training", "values", "message"),
    [
        (DAY_FIRST, ["04/11/2023", "11/14/2023"], "'11/14/2023' in row 2.*day_first"),
        (ISO_DATES, ["14/11/2023", "04/11/2023"], "'04/11/2023' in row 2.*day or the month"),
        (FLOATS, ["3,5", "2,500"], "'2,500' in row 2.*thousands or a decimal"),
    ],
)
def test_conflicting_or_ambiguous_value_raises_with_its_row(training, values, message):
    with pytest.raises(InputError, match=message):
        encode(fit_stored_encoder(training), values)


def test_date_order_option_overrides_stored_order():
    table = read_table(b"c,other\n04/11/2023,a\n11/14/2023,b\n", date_order="month_first")
    days = fit_stored_encoder(DAY_FIRST).transform(table)[0].dense[:, 0]
    assert days.tolist() == [count_days(2023, 4, 11), count_days(2023, 11, 14)]


def test_row_subset_uses_schema_of_whole_table():
    table = as_table({"c": ["01/02/2023", "03/04/2023", "25/04/2023"]})
    encoder = TableEncoder.fit(table.take([0, 1]), infer_schema(table), standardize=False)
    assert encode(encoder, ["01/02/2023"]) == [count_days(2023, 2, 1)]


def test_model_stores_schema_and_target_format():
    X = {"x": FLOATS, "weight": np.ones(40)}
    fitted = RobustRidge(weight_column="weight").fit(X, DECIMAL_COMMA)
    model = Model.from_bytes(fitted.model_.to_bytes())
    assert model.encoder.input_schema["weight"].role == "metadata"
    assert model.target.select_labelled_rows(as_table({"x": [1]}), ["2,500"])[1].tolist() == [2.5]
