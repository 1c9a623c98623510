"""`families`, `candidates`, `monotone` and shape functions."""

import json

import numpy as np
import polars as pl
import pytest

from riskhull import Auto, InputError
from riskhull.learners.hyperparameters import DEFAULT_TASKS

N_ROWS = 300


def make_table(seed, n_rows=N_ROWS):
    """A signal that rises with `debt` and falls with `income`, except for ripples."""
    rng = np.random.default_rng(seed)
    income, debt, age = rng.normal(size=(3, n_rows))
    region = rng.choice(["north", "south", "east"], n_rows)
    signal = debt * (1 + (age > 0)) - income + np.sin(4 * income) + age**2 / 2 + (region == "east")
    X = pl.DataFrame({"income": 50 + 10 * income, "debt": debt, "age": age, "region": region})
    X = X.with_columns(debt=pl.when(pl.int_range(n_rows) % 17 > 0).then("debt"))
    return X, signal + rng.normal(size=n_rows) * (1 + (debt < 0))


def make_target(kind, values):
    return {
        "number": values,
        "count": np.floor(np.exp(values / 3)),
        "binary": np.where(values > 1.5, "default", "paid"),
        "multiclass": np.digitize(values, [0, 2]),
    }[kind]


def predict_values(estimator, X):
    prediction = estimator.model_.predict(X)
    return np.array(prediction.probabilities or prediction.predictions)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("number", {}),
        ("number", {"quantile": 0.8}),
        ("number", {"time_column": "age"}),
        ("count", {"metric": "poisson_deviance", "holdout": 0.2}),
        ("binary", {"metric": "f1"}),
        ("binary", {"monotone": {"debt": 1}}),
        ("multiclass", {}),
    ],
)
def test_posting_candidates_back_gives_the_same_predictions(kind, options):
    X, values = make_table(0, 500)
    X = X.with_columns(shop=pl.format("shop {}", (pl.col("income") * 3).cast(int)))
    y, options = make_target(kind, values), options | {"validation": "random"}
    first = Auto(**options).fit(X, y)
    candidates = json.loads(json.dumps([each.hyperparameters for each in first.result_.weights]))
    second = Auto(candidates=candidates, **options).fit(X, y)
    assert second.result_.n_candidates == len(candidates)
    assert predict_values(second, X) == pytest.approx(predict_values(first, X), abs=1e-6)


def test_grid_of_penalties_matches_ridge_regression():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(100, 3))
    y = X @ [1, 2, 3]
    grid = [{"family": "linear", "alpha": alpha} for alpha in (80, 1e-6)]
    shrunk, result = Auto(candidates=grid[:1]).fit(X, y), Auto(candidates=grid).fit(X, y).result_
    assert result.n_candidates == 2 and result.hyperparameters["alpha"] == 1e-6
    # With 80 standardized training rows in each fold, this penalty halves the coefficients.
    assert np.polyfit(y, shrunk.predict(X), 1)[0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("family", [name for name in DEFAULT_TASKS if "text" not in name])
def test_each_family_can_be_fitted_alone(family):
    X, y = make_table(2)
    result = Auto(families=[family], preset="fast").fit(X, y).result_
    assert [each.name for each in result.families] == [family]
    assert result.diagnostics.risk_estimate.value < 0.9 * result.diagnostics.baseline


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"families": ["forest"]}, "families.*forest"),
        ({"families": ["text embedding"]}, "families.*free text"),
        ({"families": ["external"]}, "families.*candidate_columns"),
        ({"candidates": [{"family": "forest"}]}, r"candidates\[0\].*forest"),
        ({"candidates": [{"family": "linear", "depth": 3}]}, "depth.*3"),
        ({"candidates": [{"family": "linear", "transform": "sqrt"}]}, "transform.*sqrt"),
        ({"candidates": [{"family": "linear", "transform": "log"}]}, "transform.*never negative"),
        ({"candidates": [{"family": "boosted trees", "max_depth": 9}]}, "max_depth.*9"),
        ({"candidates": [{"family": "boosted trees", "init": "zero"}]}, "init.*zero"),
        ({"candidates": [{"family": "kernel ridge", "kernel": "rbf"}]}, "kernel.*rbf"),
        ({"candidates": [{"family": "kernel ridge", "alpha": 1, "ridge": 2}]}, "alpha.*ridge"),
        ({"candidates": [{"family": "external", "column": "age"}]}, "column.*age"),
        ({"candidates": [{"family": "linear"}], "families": ["additive"]}, "linear.*families"),
        ({"monotone": {"wealth": 1}}, "wealth"),
        ({"monotone": {"debt": 2}}, "monotone.*2"),
        ({"monotone": {"region": 1}}, "monotone.*region.*category"),
        ({"monotone": {"age": 1}, "group_column": "age"}, "monotone.*age"),
        ({"monotone": {"debt": 1}, "families": ["kernel ridge"]}, "kernel ridge.*monotone"),
        ({"monotone": {"debt": 1}, "task": "classification"}, "monotone.*classes"),
    ],
)
def test_invalid_option_is_named_before_fitting(options, expected):
    X, y = make_table(3)
    with pytest.raises(InputError, match=expected) as error:
        Auto(**options).plan(X, y.round())
    assert error.value.field in options


def measure_steps(estimator, X, column, grid):
    """The changes of the prediction along `grid`, for each row of `X`."""
    rows = X[np.repeat(np.arange(len(X)), len(grid))]
    rows = rows.with_columns(pl.Series(column, np.tile(grid, len(X))))
    return np.diff(predict_values(estimator, rows).reshape(len(X), len(grid), -1)[..., 0])


@pytest.mark.parametrize(
    ("seed", "kind", "options"),
    [
        (0, "number", {}),
        (1, "number", {"quantile": 0.9}),
        (2, "number", {"time_column": "age"}),
        (3, "count", {"metric": "tweedie_deviance"}),
        (4, "count", {"metric": "rmsle"}),
        (5, "binary", {}),
        (6, "binary", {"positive_class": "default", "families": ["additive"]}),
    ],
)
def test_served_model_is_monotone_inside_and_outside_the_training_range(seed, kind, options):
    X, values = make_table(seed)
    fitted = Auto(monotone={"income": -1, "debt": 1}, **options).fit(X, make_target(kind, values))
    rows, grid = make_table(99, 25)[0], np.r_[-99999, np.linspace(-6, 6, 80), 999, 9999, 99999]
    income_steps = measure_steps(fitted, rows, "income", np.sort(np.r_[50 + 10 * grid, grid]))
    debt_steps = measure_steps(fitted, rows, "debt", grid)
    assert income_steps.max() <= 1e-9 and debt_steps.min() >= -1e-9
    assert income_steps.sum(axis=1).max() < 0 < debt_steps.sum(axis=1).min()


@pytest.mark.parametrize("n_rows", [20, N_ROWS])
def test_constraint_against_the_data_gives_no_violation(n_rows):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.normal(size=(n_rows, 30)))
    fitted = Auto(monotone={"column_0": -1}).fit(X, 3 * X["column_0"] + X["column_1"])
    assert measure_steps(fitted, X[:10], "column_0", np.linspace(-9, 9, 40)).max() <= 1e-9


def test_constrained_time_column_does_not_switch_between_scenarios():
    rng, day = np.random.default_rng(0), np.arange(600)
    X = pl.DataFrame({"day": day, "x": rng.normal(size=len(day))})
    y = X["x"] + np.cumsum(rng.normal(0.02, 0.2, len(day))) - 4 * (day > 560)
    fitted = Auto(monotone={"day": 1}).fit(X, y)
    assert len(fitted.model_.scenarios) == 2
    assert measure_steps(fitted, X[:5], "day", np.arange(-50, 700)).min() >= -1e-9


def test_monotone_refers_to_the_true_label_even_if_it_is_the_majority():
    X, values = make_table(7)
    fitted = Auto(monotone={"debt": 1}, preset="fast").fit(X, (values > 0).astype(int))
    assert measure_steps(fitted, X[:5], "debt", np.linspace(-2, 2, 9)).sum(axis=1).max() < -0.2
    assert "monotone_class" in [notice.code for notice in fitted.result_.notices]


def sum_effects(functions, X):
    total = np.zeros(len(X))
    for function in functions:
        values = X[function.column]
        if function.kind == "category":
            effects = dict(zip(function.values, function.effects, strict=True))
            total += [effects.get(value, function.other_effect) for value in values]
            continue
        x, knots = values.to_numpy(), function.values
        effects = np.interp(x, knots, function.effects)
        effects += function.slope_below * np.minimum(x - knots[0], 0)
        effects += function.slope_above * np.maximum(x - knots[-1], 0)
        total += np.where(np.isnan(x), function.missing_effect, effects)
    return total


@pytest.mark.parametrize(
    ("kind", "options", "scale"),
    [
        ("number", {}, "target"),
        ("number", {"quantile": 0.8}, "target"),
        ("count", {"metric": "poisson_deviance"}, "log"),
        ("binary", {}, "log_odds"),
    ],
)
def test_shape_functions_reproduce_the_predictions(kind, options, scale):
    X, values = make_table(8)
    fitted = Auto(families=["linear", "additive"], **options).fit(X, make_target(kind, values))
    rows, link = make_table(9, 100)[0], fitted.result_.shape_link
    rows = pl.concat([rows, rows[1:2].with_columns(income=90.0, region=pl.lit("west"))])
    sums = link.intercepts[0] + sum_effects(fitted.result_.shape_functions, rows)
    expected = predict_values(fitted, rows).reshape(len(rows), -1)[:, 0]
    assert link.scale == scale and link.label == ("default" if kind == "binary" else None)
    assert np.interp(sums, link.sums, link.predictions) == pytest.approx(
        expected, abs=2e-3, rel=2e-3
    )


def test_shape_functions_of_many_classes_sum_to_the_scores():
    X, values = make_table(8)
    fitted = Auto(families=["additive"]).fit(X, make_target("multiclass", values))
    result, model = fitted.result_, fitted.model_
    scores = model.scenarios[0].predict_scores(model.parse_rows(X).transform())
    for label, intercept in enumerate(result.shape_link.intercepts):
        functions = [each for each in result.shape_functions if each.label == label]
        assert intercept + sum_effects(functions, X) == pytest.approx(2 * scores[:, label])


def test_model_with_trees_has_no_shape_functions():
    assert Auto(families=["boosted trees"]).fit(*make_table(8)).result_.shape_functions is None


def test_risk_estimate_includes_the_extrapolation():
    """Each group lies outside the range of the others, where trees alone are flat."""
    rng, batch = np.random.default_rng(0), np.arange(400) // 200
    x = batch + rng.random(400)
    trees = [{"family": "boosted trees"}]
    fitted = Auto(candidates=trees, group_column="batch")
    fitted.fit({"x": x, "batch": batch}, 10 * x + rng.normal(0, 0.3, 400))
    assert fitted.predict({"x": [3.0]}) == pytest.approx([30], rel=0.2)
    assert fitted.result_.diagnostics.risk_estimate.value < 1


@pytest.mark.parametrize("options", [{"metric": "log_loss"}, {"class_weight": "balanced"}])
def test_classification_option_makes_counts_classes(options):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)), rng.poisson(0.6, 600)
    assert Auto().plan(X, y).prepared.target.task == "regression"
    assert Auto(**options).plan(X, y).prepared.target.task == "classification"
