"""The task that a numeric target implies, and labels that look like missing values."""

import numpy as np
import pytest

from riskhull import InputError
from riskhull.io import read_table
from riskhull.schema.schema import infer_schema
from riskhull.schema.target import find_missing_targets, to_target_column
from riskhull.schema.task import fit_target, infer_task
from riskhull.tables.sources import as_column, as_table


def infer(values):
    return infer_task(as_column(values), None, "auto", ("classification", "regression"), [])


@pytest.mark.parametrize("mean", [0.07, 0.5, 1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_counts_are_regression(mean, seed):
    rng = np.random.default_rng(seed)
    assert infer(rng.poisson(mean, 3000)) == "regression"
    assert infer(rng.poisson(rng.gamma(1, mean / 2, 3000))) == "regression"


def test_counts_may_heap_at_round_numbers_or_start_at_one():
    assert infer(np.repeat(np.arange(7), [3000, 530, 260, 98, 14, 75, 6])) == "regression"
    assert infer(np.repeat(np.arange(1, 13), 2 ** np.arange(12)[::-1])) == "regression"


@pytest.mark.parametrize(
    ("first", "frequencies"),
    [
        (0, [100, 104, 98, 101, 95, 99, 103, 97, 100, 96]),
        (1, [50, 40, 100, 300, 500]),
        (1, [500, 300, 100, 40, 10]),
        (3, [20, 163, 1457, 2198, 880, 175, 5]),
        (0, [5, 20, 80, 300, 200, 10]),
        (0, [500, 300, 200]),
        (0, [900, 20, 200, 10]),
        (0, [990, 10]),
        (0, [50, 49, 1]),
        (0, [52, 50, 49, 1]),
        (0, [700, 200, 70, 30]),
        (0, [8000, 1500, 400, 100]),
    ],
)
def test_digit_labels_and_ratings_are_classes(first, frequencies):
    assert infer(np.repeat(first + np.arange(len(frequencies)), frequencies)) == "classification"


def test_name_or_option_makes_falling_codes_classes():
    values, tasks = np.repeat(np.arange(4), [200, 60, 12, 2]), ("classification", "regression")
    assert infer(values) == "regression"
    for name in ("class", "FaultType", "error_code"):
        assert infer_task(as_column(values, name), None, "auto", tasks, []) == "classification"
    task = infer_task(as_column(values), None, "auto", tasks, [], prefer_classification=True)
    assert task == "classification"


def test_missing_token_is_a_class_in_python_but_not_in_a_file():
    labels = ["yes", "no", "N/A", "NA", None] * 6
    table = as_table({"x": range(30)})
    column = to_target_column(table, labels)
    kept = column.take(np.flatnonzero(~find_missing_targets(column, None)))
    target, _ = fit_target(kept, "classification", [])
    assert target.classes == ["N/A", "NA", "no", "yes"]
    assert target.decode(target.select_labelled_rows(table, labels)[1][:4]) == labels[:4]
    in_file = read_table(b"x,y\n1,yes\n2,N/A\n3,no\n").column("y")
    assert find_missing_targets(to_target_column(table.take([0, 1, 2]), in_file), None)[1]


@pytest.mark.parametrize("token", ["#DIV/0!", "#VALUE!", "#REF!", "#WERT!", "Err:502", "#####"])
def test_spreadsheet_error_is_an_empty_value(token):
    rows = "".join(f"{index}.5,a\n" for index in range(20))
    actual, expected = (read_table(f"x,c\n1,a\n{cell},a\n{rows}".encode()) for cell in (token, ""))
    np.testing.assert_array_equal(actual.column("x").values, expected.column("x").values)
    assert infer_schema(actual) == infer_schema(expected)


@pytest.mark.parametrize(("name", "expected"), [("nO", "number"), ("shop_id", "category")])
def test_repeating_integers_are_categories_only_under_an_entity_name(name, expected):
    assert infer_schema(as_table({name: [0, 1, 2, 5] * 9}))[name].type == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["2023-04-25", "2023-01-02"], [44969, 44970]),
        ([1.5, 2.5], ["low", "high"]),
        (["09:30", "14:45"], ["morning", "afternoon"]),
    ],
)
def test_known_schema_rejects_a_column_in_another_format(before, after):
    known = infer_schema(as_table({"x": before * 10}))
    with pytest.raises(InputError, match="No value of column 'x' has its training format"):
        infer_schema(as_table({"x": after * 10}), known=known)


def test_known_schema_keeps_date_order():
    known = infer_schema(as_table({"day": ["25/04/2023", "01/02/2023"]}))
    assert infer_schema(as_table({"day": ["03/04/2023", "01/02/2023"]}), known=known) == known
