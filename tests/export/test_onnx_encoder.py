"""The ONNX forms of the transformers agree with `TableEncoder`."""

from bisect import bisect_left

import numpy as np
import polars as pl
import pytest

pytest.importorskip("onnxruntime")

from riskhull.numerics.onnx_graph import Graph
from riskhull.parsing.normalization import make_sort_key
from riskhull.preprocessing.calendar import CYCLES
from riskhull.preprocessing.calendar_onnx import CYCLE_CONVERTERS
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.encoder_onnx import add_column_inputs, convert_encoder
from riskhull.preprocessing.sort_order_onnx import count_smaller_keys
from riskhull.tables.sources import as_table
from tests.support.onnx_runner import open_session


def run_graph(graph, output, feeds):
    content = graph.build_model({"output": (output, None)}).SerializeToString()
    return open_session(content).run(None, feeds)[0]


def assert_same_features(training, rows, feeds=None):
    """`rows` go to the encoder, and to the graph unless `feeds` replaces some of their columns."""
    encoder, graph = TableEncoder.fit(as_table(pl.DataFrame(training)), standardize=True), Graph()
    inputs = add_column_inputs(graph, encoder)
    assert list(inputs) == list(training)
    dense, codes = convert_encoder(encoder, inputs)
    columns = rows | (feeds or {})
    feeds = {name: np.array(columns[name], each.dtype)[:, None] for name, each in inputs.items()}
    expected, _ = encoder.transform(as_table(pl.DataFrame(rows)))
    np.testing.assert_allclose(run_graph(graph, dense, feeds), expected.dense, atol=1e-9)
    np.testing.assert_array_equal(run_graph(graph, codes, feeds), expected.category_codes)


@pytest.mark.parametrize("name", CYCLES)
def test_calendar_features(name):
    # Every day from 1888 to 2106, and instants from the year 69 to the year 9892.
    timestamps = np.r_[
        np.arange(-30_000, 50_000) * 86_400.0, np.random.default_rng(0).uniform(-6e10, 25e10, 500)
    ]
    graph = Graph()
    features = CYCLE_CONVERTERS[name](graph.add_input("t", np.float64, ["N", 1]))
    actual = run_graph(graph, features, {"t": timestamps[:, None]})
    assert np.abs(actual - CYCLES[name].compute(timestamps)).max() < 1e-9


@pytest.mark.parametrize(
    ("alphabet", "key_count"),
    [("ab", 9), ("0019", 300), ("aAbZ0012 -_]^\\\n", 300), ("aüÜяЯ東😀7", 60), ("ab7", 1)],
)
def test_insertion_rank_equals_bisection(alphabet, key_count):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list(alphabet), rng.integers(6))) for _ in range(2000)]
    keys = [make_sort_key(text) for text in texts[:key_count]]
    # A column with hashed categories stores prefixes of keys, which may end inside a number.
    keys, graph = sorted(keys + [key[: -rng.integers(1, 5)] for key in keys[::3]]), Graph()
    ranks = count_smaller_keys(graph.add_input("text", object, ["N", 1]), keys)
    actual = run_graph(graph, ranks, {"text": np.array(texts, object)[:, None]})
    assert actual.ravel().tolist() == [bisect_left(keys, make_sort_key(text)) for text in texts]


def test_numbers_with_missing_values_and_sentinels():
    values = np.random.default_rng(0).uniform(0, 50, 60)
    training = {
        "complete": values,
        "incomplete": np.r_[values[5:], [np.nan] * 5],
        "coded": np.r_[values[:55], [-1.0] * 5] + 100 * (np.arange(60) < 55),
        "signed": values * 1000 - 25_000,
        "flag": values > 20,
    }
    special = [np.nan, np.inf, -np.inf, 1e101, 1e50, -999, 9999, -1, 0, -0.0, 1, 17.5]
    assert_same_features(training, dict.fromkeys(training, np.array(special)))


def test_categories_with_rare_unseen_missing_and_respelled_values():
    rng = np.random.default_rng(0)
    training = {
        "colour": rng.choice(["Red", "dark blue", "green", ""], 3000),
        "answer": rng.choice(["yes", "no"], 3000),
        "town": [f"Town {index}" for index in rng.zipf(1.3, 3000) % 90],
        "product": [f"p{index}" for index in rng.zipf(1.2, 3000) % 900],
    }
    special = ["", "NULL", "n/a", "NA", "RED", "Dark Blue", "TRUE", "n", "0", "Town 40b", "p5000"]
    rows = {name: [*values[:600], *special, "A", "zz", "é"] for name, values in training.items()}
    assert_same_features(training, rows)


def test_dates_times_and_durations():
    seconds = np.random.default_rng(0).integers(1.5e9, 1.6e9, 400)
    columns = {
        "at": seconds.astype("datetime64[s]").astype(str).tolist(),
        "opens": [f"{each % 24:02}:{each % 59:02}" for each in seconds],
        "lasts": [f"{each % 90}:{each % 59:02}:00" for each in seconds],
    }
    feeds = {
        "at": seconds,
        "opens": seconds % 24 * 3600 + seconds % 59 * 60,
        "lasts": seconds % 90 * 3600 + seconds % 59 * 60,
    }
    rows = {name: [*values, None] for name, values in columns.items()}
    feeds = {name: np.append(values, np.nan) for name, values in feeds.items()}
    assert_same_features(columns, rows, feeds)
    assert_same_features(rows, rows, feeds)


@pytest.mark.parametrize("zone", ["Australia/Lord_Howe", "Asia/Kolkata"])
def test_instants_are_converted_to_the_training_zone(zone):
    seconds = 1_700_000_000 // 1800 * 1800 + np.arange(0, 20_000, 7) * 1800
    instants = pl.from_epoch(pl.Series(seconds)).dt.replace_time_zone("UTC")
    columns = {"at": instants.dt.convert_time_zone(zone)}
    assert_same_features(columns, columns, {"at": seconds})
