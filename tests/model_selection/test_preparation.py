import sys
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from riskhull.core.errors import InputError
from riskhull.core.options import JobOptions
from riskhull.model_selection.preparation import prepare_table
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_column, as_table

ALL_TASKS = ("classification", "regression")
X = np.random.default_rng(0).normal(size=(100, 3))
Y = np.where(X.sum(axis=1) > 0, "p", "n")


def prepare(X=X, y=Y, *, tasks=ALL_TASKS, sample_weight=None, **options):
    return prepare_table(
        X,
        y,
        sample_weight=sample_weight,
        options=JobOptions(**options),
        method="m",
        tasks=tasks,
    )


def encode(training, request=None, standardize=False):
    encoder = TableEncoder.fit(as_table(training), standardize=standardize)
    features, notices = encoder.transform(as_table(request or training))
    return features.dense, notices


def test_all_containers_give_equal_features():
    columns = {
        "n": [1, None, 3, 9],
        "t": ["a", "b", None, "a"],
        "flag": [True, False, None, True],
        "day": [date(2024, 1, 1), None, date(2024, 3, 1), date(2024, 3, 9)],
    }
    frame = pl.DataFrame(columns)
    for source in (
        frame,
        frame.to_pandas(),
        pd.DataFrame(columns).convert_dtypes(),
        frame.to_dicts(),
        frame.rows(),
        np.array(frame.rows(), dtype=object),
    ):
        assert np.array_equal(encode(source)[0], encode(columns)[0])


def test_scaling_inverts_to_original_units():
    raw = X * [1e-30, 1, 1e30] + [0, 1e9, 0]
    encoder = TableEncoder.fit(as_table(raw), standardize=True)
    encoded = encoder.transform(as_table(raw))[0].dense
    offsets, scales = np.array([(f.offset, f.scale) for f in encoder.features]).T
    np.testing.assert_allclose(encoded * scales + offsets, raw)
    np.testing.assert_allclose(encoded.std(axis=0), 1)
    assert np.array_equal(encode(raw)[0], raw)


def test_high_cardinality_has_bounded_width():
    encoded, _ = encode({"shop": [f"s{index % 5000}" for index in range(12_000)]})
    assert encoded.shape[1] <= 64


def test_spellings_of_one_category_merge_but_codes_do_not():
    assert encode({"t": ["Red", "Red", "RED", "red.", "blue"]})[0].ravel().tolist() == [0] * 4 + [1]
    assert encode({"t": ["AA", "Aa", "aa", "hid", "hId"] * 2})[0].shape[1] == 5


def test_only_the_training_unit_is_parsed():
    training = {"mass": [f"{index}.5 kg" for index in range(12)]}
    encoded, notices = encode(training, {"mass": ["3 kg", "4", "5 lb"]})
    assert encoded.ravel().tolist() == [3, 4, 6.5]
    assert "'5 lb' in row 3" in notices[0].message
    with pytest.raises(InputError, match="No value of column 'mass' has its training format"):
        encode(training, {"mass": ["5 lb"] * 10})


def test_index_of_concatenated_frames_is_dropped():
    assert encode({"Unnamed: 0": [*range(50), *range(50)], "b": X[:, 0]})[0].shape[1] == 1


def test_years_and_single_counter_are_not_identifiers():
    assert encode({"year": list(range(1950, 2000)), "b": X[:50, 0]})[0].shape[1] == 2
    assert encode({"x": list(range(50))})[0].any()
    assert encode({"n": list(range(50)), "b": X[:50, 0]})[0].shape[1] == 1


@pytest.mark.parametrize(
    ("y", "classes", "n_rows"),
    [
        (["yes", "no", None, ""], ["no", "yes"], 50),
        (["EU", "NA", "APAC", ""], ["APAC", "EU", "NA"], 75),
        (["1", "2", "1", "2"], ["1", "2"], 100),
        ([1, 2, "NA", None], [1, 2], 50),
        ([0.0, 1.0, np.nan, 1.0], [0.0, 1.0], 75),
        ([2**60, 2**60 + 1] * 2, [2**60, 2**60 + 1], 100),
    ],
)
def test_missing_labels_are_dropped(y, classes, n_rows):
    prepared = prepare(y=as_column(y * 25))
    assert repr(prepared.target.classes) == repr(classes)
    assert len(prepared.y) == n_rows


def test_weights_multiply_and_zero_drops_a_row():
    w = np.arange(100) % 3
    prepared = prepare(
        {"a": X[:, 0], "w": w}, weight_column="w", sample_weight=np.where(Y == "p", 4, 1)
    )
    expected = (w * np.where(Y == "p", 4, 1))[w > 0]
    np.testing.assert_allclose(prepared.weights, expected / expected.mean())
    assert prepared.table.names == ["a"]


def test_rare_and_chance_duplicates_are_independent():
    assert prepare(X[[0, *range(99)]], Y[[0, *range(99)]]).splitter.is_iid
    bits = np.random.default_rng(0).integers(0, 2, (100, 5))
    assert prepare(bits, bits[:, 0] ^ bits[:, 1]).splitter.is_iid
    assert not prepare(bits, bits[:, 0], repeated_rows="grouped").splitter.is_iid


def test_duplicates_merge_with_groups():
    rows, subjects = np.arange(100) % 50, np.arange(100) // 2
    groups = prepare(
        {"a": X[rows, 0], "subjects": subjects}, Y[rows], group_column="subjects"
    ).splitter.groups
    assert (groups[:50] == groups[50:]).all()
    assert (groups[::2] == groups[1::2]).all()


def test_single_task_method_overrides_inferred_task():
    assert prepare(y=X[:, 0] > 0, tasks=("regression",)).target.task == "regression"
    assert len(prepare(y=np.arange(100) % 26, tasks=("classification",)).target.classes) == 26


@pytest.mark.parametrize(
    ("arguments", "field", "cause"),
    [
        ({"X": scipy.sparse.csr_array(X)}, "X", "Sparse"),
        ({"X": X * 1j}, "X", "Complex"),
        ({"X": X[:, 0]}, "X", "Reshape"),
        ({"X": [[1, 2], [3]]}, "X", "Row 2"),
        ({"X": [[1], [object()]]}, "X", "Row 2 of column 'x0' holds a object"),
        ({"y": pd.Series([[1, 2]] * 100)}, "y", "holds lists or objects"),
        ({"y": None}, "y", "y is None"),
        ({"y": Y[1:]}, "y", "100 rows and y has 99"),
        ({"y": [*X[1:, 0], "oops"]}, "y", "'oops' in row 100"),
        ({"y": [*X[1:, 0], np.inf]}, "y", "'inf' in row 100"),
        ({"y": [f"k{index}" for index in range(100)]}, "y", "like an id"),
        ({"tasks": ("regression",)}, "task", "does regression only"),
        ({"y": X[:, 0], "tasks": ("classification",)}, "task", "continuous"),
        ({"task": "regression", "tasks": ("classification",)}, "task", "classification only"),
        ({"ignore": ["x11"]}, "ignore", "Did you mean 'x1'"),
        ({"ignore": ["x0", "x1", "x2"]}, "ignore", "No column is left"),
        ({"weight_column": "x0"}, "weight_column", "zero or more.*in row 4"),
        ({"X": X * [1, 1, 0], "group_column": "x2"}, "group_column", "two groups"),
        ({"X": X * [1, 1, 0], "time_column": "x2"}, "time_column", "two distinct times"),
        ({"X": X * [1, 1, np.nan], "time_column": "x2"}, "time_column", "empty cell in row 1"),
    ],
)
def test_input_errors_name_the_field(arguments, field, cause):
    with pytest.raises(InputError, match=cause) as caught:
        prepare(**arguments)
    assert caught.value.field == field


def test_arrays_and_lists_need_no_polars(monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    assert encode([[1.5, "a", "2024-01-01"], [None, "b", "2024-01-02"]])[0].shape == (2, 4)
    assert prepare().table.n_rows == 100
