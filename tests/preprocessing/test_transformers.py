"""The category and date transformers."""

from datetime import date, datetime, timedelta

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table


def fit(columns):
    table = as_table(columns)
    encoder = TableEncoder.fit(table, standardize=True)
    return encoder, encoder.parse_training(table).transform()


def make_postcodes(rng, n):
    category = rng.integers(0, 1500, n)
    return [f"P{each:04}" for each in category], rng.random(n) < np.where(category < 750, 0.9, 0.1)


def make_devices(rng, n):
    risky = rng.random(n) < 0.3
    names = np.where(risky, rng.integers(0, 2**40, n), rng.integers(0, 150, n) * 7_330_077_517)
    return [f"{each:010x}" for each in names], rng.random(n) < np.where(risky, 0.9, 0.1)


def make_shops(rng, n):
    category = rng.integers(0, 200, n)
    good = np.random.default_rng(0).random(200) < 0.5
    return [f"shop {each}" for each in category], good[category]


def make_titles(rng, n):
    values, y = make_shops(rng, n)
    return [" ".join(f"w{digit}x" for digit in str(7919 * int(c[5:]) + 1000)) for c in values], y


@pytest.mark.parametrize(
    ("generate", "max_error"),
    [(make_titles, 0.1), (make_postcodes, 0.14), (make_devices, 0.14), (make_shops, 0.1)],
)
def test_validation_error_is_not_optimistic(generate, max_error):
    errors = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        (values, y), (new_values, new_y) = generate(rng, 1000), generate(rng, 3000)
        encoder, features = fit({"c": values})
        leaf = 1 if generate in (make_shops, make_titles) else 8
        trees = ExtraTreesClassifier(3, min_samples_leaf=leaf, max_features=0.8, random_state=0)
        estimated = np.mean(cross_val_predict(trees, features.dense, y, cv=5) != y)
        new = encoder.transform(as_table({"c": new_values}))[0].dense
        errors.append((estimated, np.mean(trees.fit(features.dense, y).predict(new) != new_y)))
    estimated, true = np.mean(errors, axis=0)
    assert true < min(estimated + 0.03, max_error)


def test_training_row_is_encoded_leave_one_out():
    values = ["a"] * 40 + [f"m{index:03}" for index in range(99)] + ["m050"] * 2
    _, features = fit({"c": values})
    for row in (45, 90):
        encoder, _ = fit({"c": values[:row] + values[row + 1 :]})
        left_out = encoder.transform(as_table({"c": values[row : row + 1]}))[0].dense[0]
        # Without the row, its unique category has no rank, which shifts the other ranks.
        np.testing.assert_allclose(features.dense[row], left_out, atol=0.02)


def test_category_codes_follow_descending_frequency():
    columns = {"n": [0.5, 2, 3, 4, 5, 7], "c": list("bbbaac"), "yes": ["y", "n"] * 3}
    encoder, features = fit(columns)
    assert encoder.category_columns == ["c", "yes"]
    assert features.category_codes[:, 0].tolist() == [0, 0, 0, 1, 1, 2]
    rows = encoder.parse(as_table({"n": [1, 2], "c": ["z", "a"], "yes": ["n", "y"]}))
    assert rows.transform().category_codes.tolist() == [[-1, 0], [1, 1]]
    dropped = rows.take(np.array([1])).with_encoder(encoder.drop_column("c")).transform()
    assert (dropped.dense.shape, dropped.category_codes.tolist()) == ((1, 2), [[1]])


def test_repeated_id_is_a_category():
    numbers = [7, 8, 30] * 4
    encoder, _ = fit({"patient_id": numbers, "dose": numbers})
    assert [feature.role for feature in encoder.features] == ["indicator"] * 3 + ["number"]
    request = as_table({"patient_id": ["7", "9"], "dose": [1, 1]})
    assert encoder.transform(request)[0].category_codes.ravel().tolist() == [1, -1]


def test_ids_may_be_missing_negative_or_huge():
    for ids in ([1.0, 2.0, None, 3.0], [-5, 2, 3], [2**62, 2**62 + 1, 3]):
        assert fit({"id": ids * 4})[1].dense.shape[1] == len(ids)


def test_calendar_features_match_datetime():
    timestamps = [datetime(1968, 1, 1) + timedelta(hours=7 * step) for step in range(4000)]
    encoder, features = fit({"t": timestamps})
    by_name = {f.name[3:-1]: x for f, x in zip(encoder.features, features.dense.T, strict=True)}
    assert [f.role for f in encoder.features[:2]] == ["trend", "calendar"]
    for label, expected in {
        "Friday": lambda at: at.weekday() == 4,
        "March": lambda at: at.month == 3,
        "hour": lambda at: at.hour / 24,
    }.items():
        np.testing.assert_allclose(by_name[label], list(map(expected, timestamps)), atol=1e-9)
    assert (by_name["day of month"] == 1).tolist() == [
        (m + timedelta(1)).day == 1 for m in timestamps
    ]
    assert (by_name["day of year"] == 0).tolist() == [
        (m.month, m.day) == (1, 1) for m in timestamps
    ]


@pytest.mark.parametrize("n_days", [60, 250, 800])
def test_linear_model_extrapolates_trend_and_weekdays(n_days):
    days = [date(2021, 1, 1) + timedelta(day) for day in range(n_days + 30)]
    y = 0.1 * np.arange(len(days)) + np.array([5 * (day.weekday() == 5) for day in days])
    encoder, features = fit({"day": days[:n_days]})
    request = encoder.transform(as_table({"day": days[n_days:]}))[0].dense
    forecast = Ridge(1e-8).fit(features.dense, y[:n_days]).predict(request)
    np.testing.assert_allclose(forecast, y[n_days:], atol=0.05)


def test_sparse_dates_have_no_weekday_features():
    days = np.random.default_rng(0).integers(0, 20_000, 300)
    encoder, _ = fit({"born": [date(1940, 1, 1) + timedelta(int(day)) for day in days]})
    assert not any("Monday" in feature.name for feature in encoder.features)
