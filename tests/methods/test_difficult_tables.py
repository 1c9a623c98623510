"""Edge-case tables through every method, from file to prediction."""

import io
import tracemalloc
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from riskhull.core.errors import InputError
from riskhull.io import read_table
from riskhull.methods import METHODS
from riskhull.model import Model
from workers.storage.table_blob import dump_table, load_table

CLASSIFIERS = [name for name, method in METHODS.items() if "classification" in method.tasks]
every_method = pytest.mark.parametrize("method", METHODS)
every_classifier = pytest.mark.parametrize("method", CLASSIFIERS)


def load_as_upload(columns):
    buffer = io.BytesIO()
    pl.DataFrame(columns, strict=False).write_csv(buffer)
    return load_table(dump_table(read_table(buffer.getvalue())))


def fit_method(method, columns, **options):
    fitted = METHODS[method](**options).fit(*load_as_upload(columns).split_target("y"))
    return Model.from_bytes(fitted.model_.to_bytes()), fitted.result_


def make_target(method, signal):
    """Return labels by the sign of `signal`, or `signal` itself for a regression-only method."""
    return np.where(signal > 0, "up", "down") if method in CLASSIFIERS else signal


def make_easy_columns(method, n=60, seed=0):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=n)
    return {"a": a, "b": rng.normal(size=n), "y": make_target(method, a + 0.3 * rng.normal(size=n))}


def get_notice_text(output, code):
    return " ".join(notice.message for notice in output.notices if notice.code == code)


def get_relative_risk(result):
    return result.diagnostics.risk_estimate.value / result.diagnostics.baseline


def predict_array(model, columns):
    output = model.predict(load_as_upload(columns))
    return np.array(output.probabilities or output.predictions)


@every_method
def test_predictions_are_invariant_to_column_units(method):
    plain = make_easy_columns(method, 40)
    plain["a"] = np.round(plain["a"], 3)
    scaled = plain | {"a": plain["a"] + 1e9, "b": plain["b"] * 1e5}
    expected = predict_array(fit_method(method, plain)[0], plain)
    assert predict_array(fit_method(method, scaled)[0], scaled) == pytest.approx(expected, abs=0.03)


@every_classifier
def test_six_rows_of_three_classes_are_fitted(method):
    columns = {"a": [0.1, 0.2, 5.0, 5.1, 9.9, 10.2], "y": list("aabbcc")}
    output = fit_method(method, columns)[0].predict(load_as_upload(columns))
    assert output.predictions == [output.classes[np.argmax(row)] for row in output.probabilities]
    assert output.predictions == columns["y"]


@every_method
def test_minimum_row_count_is_fitted(method):
    columns = {"a": [0.5, 1.5, 7.0, 8.5], "y": make_target(method, np.array([-1.0, -2.5, 3, 4]))}
    assert np.isfinite(predict_array(fit_method(method, columns)[0], columns)).all()


@every_classifier
def test_single_row_class_gives_notice(method):
    columns = make_easy_columns(method, 41) | {"y": ["a"] * 20 + ["b"] * 20 + ["loner"]}
    _, result = fit_method(method, columns)
    assert result.classes == ["a", "b", "loner"]
    assert "'loner'" in get_notice_text(result, "rare_class")


@every_classifier
def test_class_weight_handles_imbalance(method):
    rng = np.random.default_rng(0)
    y = np.arange(500) % 50 == 0
    columns = {"a": np.round(rng.normal(size=500) + 1.2 * y).clip(-1, 1), "y": y}
    model, result = fit_method(method, columns)
    assert result.n_rows == np.sum(result.diagnostics.metrics.confusion_matrix) == 500
    assert get_notice_text(result, "majority_only")
    model, result = fit_method(method, columns, class_weight="balanced")
    assert not get_notice_text(result, "majority_only")
    assert np.mean(np.array(model.predict(load_as_upload(columns)).predictions)[y]) >= 0.6


@every_method
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"a,y\n1,7\n2,7\n3,7\n4,7\n5,7\n", "only one (class|value)"),
        (b"a,y\n", "no rows"),
        (b"a,y\n1,7\n", "only one row"),
        (b"a,y\n1,\n2,\n3,\n4,\n", "no rows with a target"),
        (b"a,yy\n1,7\n", "no column 'y'. Did you mean 'yy'"),
    ],
)
def test_unlearnable_tables_are_rejected(method, body, cause):
    with pytest.raises(InputError, match=cause):
        METHODS[method]().plan(*read_table(body).split_target("y"))


@every_classifier
@pytest.mark.parametrize(
    "labels",
    [[False, True], [0, 1], [-1, 1], ["01", "02"], ["hId", "hid"], ["<script>", "=1+1"]],
    ids=str,
)
def test_labels_keep_type_and_text(method, labels):
    columns = {"a": np.linspace(0, 1, 20) + np.repeat([0, 5], 10), "y": np.repeat(labels, 10)}
    model, _ = fit_method(method, columns)
    assert repr(model.predict([[0.5], [5.5]]).predictions) == repr(labels)
    new_rows = load_as_upload({"a": np.array([0.5, 5.5]), "y": np.array(labels)})
    assert model.evaluate(new_rows).risk_estimate.value == 0


@every_method
@pytest.mark.parametrize(("n_values", "task"), [(10, "classification"), (1100, "regression")])
def test_inferred_task_is_reported(method, n_values, task):
    y = np.arange(2200) % n_values
    table = load_as_upload({"a": y + np.random.default_rng(0).normal(size=2200), "y": y})
    tasks = METHODS[method].tasks
    if task == "regression" and task not in tasks:
        with pytest.raises(InputError, match=r"1,?100 classes.*limit"):
            METHODS[method]().plan(*table.split_target("y"))
        return
    prepared = METHODS[method]().plan(*table.split_target("y")).prepared
    assert prepared.target.task == (task if task in tasks else tasks[0])
    assert prepared.target.task in get_notice_text(prepared, "task_inferred")


@every_method
def test_messy_table_is_fitted_and_predicted(method):
    rng = np.random.default_rng(1)
    n, columns = 120, make_easy_columns(method, 120)
    partial, with_invalid = [f"{x:.3f}" for x in rng.normal(size=n)], [str(x) for x in columns["b"]]
    partial[:5], with_invalid[6], with_invalid[9] = [None, "NA", "N/A", "?", "null"], "oops", "inf"
    columns |= {
        "partial": partial,
        "b": with_invalid,
        "country": rng.choice(["DE", "FR", "NA"], n),
        "code": rng.choice(["007", "010", "A1"], n),
        "day": [date(2023, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 300, n)],
        "key": [f"user-{index}" for index in range(n)],
        "": np.arange(n),
        "same": ["x"] * n,
        "void": [None] * n,
        "y": [None] * 3 + columns["y"][3:].tolist(),
    }
    model, result = fit_method(method, columns)
    names = {feature.name for feature in model.encoder.features}
    assert {"b", "partial", "partial is missing", "country=NA", "code=007", "day (days)"} <= names
    assert result.n_rows == n - 3
    assert "3 row" in get_notice_text(result, "empty_targets")
    assert "'oops' in row 7 of column 'b' and 1 more" in get_notice_text(result, "unreadable_cells")
    assert all(
        name in get_notice_text(result, "column_dropped")
        for name in ("key", "Unnamed", "same", "void")
    )
    assert get_relative_risk(result) < 0.7

    row = {"a": 0.3, "b": 1, "partial": None, "country": "NA", "code": "007", "day": "2023-05-01"}
    expected = model.predict([row])
    as_file = read_table(b"extra;DAY;code;country;partial;b;a\nq;1 May 2023;7;NA;;1;0,3\n")
    assert model.predict(as_file).model_dump() == expected.model_dump()
    assert "'JP' in row 1" in get_notice_text(
        model.predict([row | {"country": "JP"}]), "unseen_category"
    )
    del row["code"]
    with pytest.raises(InputError, match=r"needs the column\(s\) 'code'"):
        model.predict([row])


@every_method
def test_target_leakage_gives_notice(method):
    columns = make_easy_columns(method)
    leak = np.char.upper(columns["y"]) if method in CLASSIFIERS else np.exp(columns["y"])
    estimator = METHODS[method]()
    assert not get_notice_text(
        estimator.plan(*load_as_upload(columns).split_target("y")).prepared, "possible_leakage"
    )
    prepared = estimator.plan(
        *load_as_upload(columns | {"outcome": leak}).split_target("y")
    ).prepared
    assert "from 'outcome'." in get_notice_text(prepared, "possible_leakage")


@every_method
def test_high_cardinality_encoding_does_not_leak(method):
    rng = np.random.default_rng(0)
    shops = [f"shop{index}" for index in rng.integers(0, 200, 300)]
    model, result = fit_method(
        method, {"shop": shops, "y": make_target(method, rng.normal(size=300))}
    )
    assert len(model.encoder.features) <= 64
    assert get_relative_risk(result) > 0.85


@every_method
def test_duplicate_rows_share_a_fold(method):
    rng = np.random.default_rng(0)
    rows = rng.permutation(150) % 50
    columns = {f"c{index}": rng.normal(size=50)[rows] for index in range(5)}
    columns |= {"id": np.arange(150), "y": make_target(method, rng.normal(size=50))[rows]}
    _, result = fit_method(method, columns)
    assert result.repeated_rows == "grouped"
    assert "copies" in get_notice_text(result, "repeated_rows")
    assert get_relative_risk(result) > 0.7


@every_classifier
def test_chance_duplicates_are_independent(method):
    rng = np.random.default_rng(0)
    deck, adult, woman = rng.integers(0, 4, 400), rng.random(400) < 0.9, rng.random(400) < 0.3
    y = woman ^ (rng.random(400) < 0.225)
    _, result = fit_method(method, {"deck": deck, "adult": adult, "woman": woman, "y": y})
    assert result.repeated_rows == "independent"
    assert "independent draws" in get_notice_text(result, "repeated_rows")
    assert result.diagnostics.risk_estimate.value == pytest.approx(np.mean(y != woman), abs=0.03)


@every_method
def test_random_target_risk_equals_baseline(method):
    risks = []
    for seed in range(6):
        noise = np.random.default_rng(seed + 100).permutation(np.linspace(-1, 1, 100))
        _, result = fit_method(
            method, make_easy_columns(method, 100, seed) | {"y": make_target(method, noise)}
        )
        risks.append(get_relative_risk(result))
    assert np.mean(risks) == pytest.approx(1, abs=0.2)


@every_method
def test_group_column_estimates_risk_on_new_groups(method):
    rng = np.random.default_rng(0)
    subject = np.repeat(np.arange(30), 5)
    traits = rng.normal(size=(30, 30))[subject] + 0.01 * rng.normal(size=(150, 30))
    columns = {f"c{index}": trait for index, trait in enumerate(traits.T)}
    columns |= {"who": subject, "y": make_target(method, rng.normal(size=30))[subject]}
    model, result = fit_method(method, columns, group_column="who")
    assert get_relative_risk(result) > 0.7
    assert (
        get_relative_risk(fit_method(method, columns, ignore=["who"], validation="random")[1]) < 0.4
    )
    assert "who" not in model.encoder.columns
    assert all(bound.guarantee != "finite_sample" for bound in result.diagnostics.bounds)


@every_method
def test_time_column_estimates_risk_on_later_rows(method):
    rng = np.random.default_rng(0)
    when, a, b = rng.permutation(200), rng.normal(size=200), rng.normal(size=200)
    # The decision boundary rotates by 180 degrees over time.
    angle = np.pi * when / 200
    days = [date(2020, 1, 1) + timedelta(int(day)) for day in when]
    signal = a * np.cos(angle) + b * np.sin(angle)
    columns = {"a": a, "b": b, "day": days, "y": make_target(method, signal)}
    later = fit_method(method, columns, time_column="day", ignore=["day"])[1]
    assert get_relative_risk(later) > 1.15 * get_relative_risk(
        fit_method(method, columns, ignore=["day"])[1]
    )


@every_method
def test_row_weights_decide_between_conflicting_rules(method):
    a = np.random.default_rng(0).normal(size=160)
    trusted = np.arange(160) % 4 == 0
    columns = {
        "a": a,
        "w": np.where(trusted, 100, 1),
        "y": make_target(method, np.where(trusted, a, -a)),
    }
    model, result = fit_method(method, columns, weight_column="w")
    low, high = model.predict([{"a": -1.0}, {"a": 1.0}]).predictions
    assert (low, high) == ("down", "up") if method in CLASSIFIERS else high - low > 1
    assert get_relative_risk(result) < 0.6


@every_method
def test_wide_table_is_fitted(method):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=50)
    X = rng.normal(size=(50, 5000)) + signal[:, None]
    fitted = METHODS[method]().fit(X, make_target(method, signal))
    assert fitted.score(X, make_target(method, signal)) > 0.8


@every_method
def test_tiny_time_budget_gives_complete_model(method):
    columns = make_easy_columns(method, 3000)
    model, result = fit_method(method, columns, time_budget_s=0.001)
    assert sum(candidate.weight for candidate in result.weights) == pytest.approx(1)
    evaluation = model.evaluate(load_as_upload(make_easy_columns(method, 500, seed=1)))
    estimate = result.diagnostics.risk_estimate
    assert estimate.low - 0.03 < evaluation.risk_estimate.value < estimate.high + 0.03
    assert get_relative_risk(result) < 1.1


@every_method
def test_table_without_usable_column_is_rejected(method):
    columns = {"same": [1] * 40, "y": make_target(method, np.linspace(-1, 3, 40))}
    with pytest.raises(InputError, match=r"No column is left.*'same' \(constant\)"):
        fit_method(method, columns)


@every_method
def test_id_column_is_dropped_in_bounded_memory(method):
    table = load_as_upload(
        make_easy_columns(method, 10_000) | {"key": [f"k{index}" for index in range(10_000)]}
    )
    estimator = METHODS[method]()
    tracemalloc.start()
    prepared = estimator.plan(*table.split_target("y")).prepared
    X, _ = estimator.fit_encoder(prepared, []).transform(prepared.table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert X.dense.shape[1] == 2
    assert peak < 5e6
