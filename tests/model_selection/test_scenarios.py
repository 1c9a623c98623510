"""Detection of groups, time and near duplicates, and its false positive rate."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from riskhull import Auto, InputError, Model, RobustRidge
from riskhull.core.runtime import limit_blas_threads
from riskhull.methods import METHODS
from riskhull.model_selection.dependence import measure_dependence
from riskhull.model_selection.scenarios import detect_scenarios
from tests.support import scenario_tables
from tests.support.estimators import FAST_OPTIONS


def detect(table, **options):
    """Return the prepared rows, and each detected scenario's name and column."""
    method = Auto(**options)
    with limit_blas_threads():
        rows, scenarios = detect_scenarios(
            method.plan(table.drop("y"), table["y"]).prepared, method
        )
    return rows, [(scenario.name, scenario.column) for scenario in scenarios[1:]]


def generate(case, n=500, seed=0):
    return scenario_tables.TABLE_CASES[case].generate(n, np.random.default_rng(seed))


@pytest.mark.parametrize(
    "case", [case for case in scenario_tables.TABLE_CASES if "classes" not in case]
)
def test_estimated_error_matches_true_error(case):
    # A small search may not fit slow noise closely enough to do worse on later rows.
    preset = "balanced" if case == "slow noise" else "fast"
    outcomes = [
        scenario_tables.simulate_scenario("auto", case, 400, seed, preset=preset)
        for seed in range(12 if "walk" in case else 4)
    ]
    estimated = np.mean([outcome.estimated_risk for outcome in outcomes])
    true = np.mean([outcome.true_risk for outcome in outcomes])
    assert all(outcome.is_expected_scenario for outcome in outcomes)
    if outcomes[0].regression:
        ratio = estimated / true
        assert 1 / 1.6 < ratio < 1.6 if "walk" in case else abs(ratio - 1) < 0.15
    else:
        assert estimated == pytest.approx(true, abs=0.09)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_estimates_error_on_new_groups(method):
    case = "patients under another name" if method == "robust_ridge" else "patients with an id"
    outcome = scenario_tables.simulate_scenario(
        method, case, 600, 1, **FAST_OPTIONS.get(method, {})
    )
    assert outcome.is_expected_scenario and outcome.estimated_risk == pytest.approx(
        outcome.true_risk, rel=0.35
    )


def test_irrelevant_columns_give_few_false_positives():
    draws = (generate("harmless date, region and id", 300, seed)[0] for seed in range(60))
    results = [detect(table) for table in draws]
    assert sum(bool(detected) or not rows.splitter.is_iid for rows, detected in results) <= 4


@pytest.mark.parametrize("columns", [1, 2, 5, 40])
@pytest.mark.parametrize("kind", ["normal", "rounded", "skewed", "related", "clusters"])
def test_independent_rows_have_no_near_duplicates(kind, columns):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(600, columns))
    X = {
        "normal": X,
        "rounded": (3 * X).round(),
        "skewed": np.exp(3 * X) * (rng.random(X.shape) < 0.5),
        "related": X[:, :1] + 0.01 * X,
        "clusters": 0.05 * X + rng.normal(size=(8, columns))[rng.integers(8, size=600)],
    }[kind]
    rows, detected = detect(
        pl.DataFrame(X).with_columns(y=np.tanh(X[:, 0]) + 0.1 * rng.normal(size=600))
    )
    assert not detected and rows.splitter.n_groups > 0.9 * 600


@pytest.mark.parametrize("n", [240, 6000])
@pytest.mark.parametrize("perturbation", ["ticket", "jitter", "zero rows"])
def test_duplicates_share_a_fold(perturbation, n):
    table, _ = scenario_tables.make_duplicates(
        n, np.random.default_rng(0), perturbation=perturbation
    )
    rows, detected = detect(table)
    assert not detected and rows.repeated_rows == "grouped"
    assert rows.splitter.n_groups == pytest.approx(n / 3, rel=0.15)
    assert detect(table, repeated_rows="independent")[0].splitter.is_iid


@pytest.mark.parametrize(
    ("columns", "times", "noise"), [(2, 2, 0.005), (60, 2, 0.03), (4, 6, 0.08), (10, 20, 0.1)]
)
def test_noisy_duplicates_are_grouped(columns, times, noise):
    rng = np.random.default_rng(0)
    source = np.arange(600) // times
    X = rng.normal(size=(600, columns))[source] + noise * rng.normal(size=(600, columns))
    method = Auto()
    rows = method.plan(X, rng.normal(size=600)[source]).prepared
    groups = detect_scenarios(rows, method)[1][-1].splitter.get_group_indices().reshape(-1, times)
    assert np.mean(np.ptp(groups, axis=1) == 0) > 0.85
    assert len(np.unique(groups)) > len(groups) / 3.5


def test_tightly_clustered_classes_are_not_duplicates():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 50
    X = rng.normal(size=(50, 6))[y] + 0.01 * rng.normal(size=(400, 6))
    rows, detected = detect(pl.DataFrame(X).with_columns(y=y.astype(str)), task="classification")
    assert not detected and rows.splitter.is_iid


@pytest.mark.parametrize(
    ("name", "entity"),
    [
        ("shop_id", True),
        ("StoreNumber", True),
        ("subject", True),
        ("region_id", False),
        ("k", False),
    ],
)
def test_column_name_distinguishes_entity_from_category(name, entity):
    table = generate("forty shops")[0].rename({"shop_id": name})
    assert detect(table)[1] == [("new_groups", name)] * entity
    assert detect(table, validation="random")[1] == []


@pytest.mark.parametrize(
    ("name", "format_time", "is_time"),
    [
        ("when", lambda t: str(date(2020, 1, 1) + timedelta(t)), True),
        ("when", lambda t: f"{date(2020, 1, 1) + timedelta(t):%d/%m/%Y}", True),
        ("timestamp", lambda t: 1_700_000_000 + 3600 * t, True),
        ("week", lambda t: t // 2, True),
        ("date_of_birth", lambda t: str(date(1970, 1, 1) + timedelta(t)), False),
        ("weight", lambda t: t / 7, False),
    ],
)
def test_time_column_is_detected_in_shuffled_rows(name, format_time, is_time):
    table = generate("random walk")[0].drop("day")
    table = table.with_columns(pl.Series(name, map(format_time, range(len(table)))))
    assert (
        detect(table.sample(fraction=1, shuffle=True, seed=0))[1]
        == [("later_rows", name)] * is_time
    )


@pytest.mark.parametrize("case", ["patients under another name", "random walk"])
def test_each_row_is_routed_to_its_scenario(case):
    train, new = generate(case)
    fitted = Auto(preset="fast").fit(train.drop("y"), train["y"])
    requested, strictest = fitted.result_.diagnostics.scenarios
    assert (
        requested.name == "like_training" and strictest.name == fitted.result_.diagnostics.scenario
    )
    assert strictest.risk_estimate == fitted.result_.diagnostics.risk_estimate
    assert strictest.risk_estimate.value > 2 * requested.risk_estimate.value

    model, rows = Model.from_bytes(fitted.model_.to_bytes()), pl.concat([new[20:40], train[:20]])
    mixed = rows[np.random.default_rng(0).permutation(40)]
    together = model.predict(mixed, coverage=0.9)
    alone = [model.predict(mixed[index], coverage=0.9) for index in range(40)]
    assert together.scenarios == [reply.scenarios[0] for reply in alone]
    assert together.predictions == pytest.approx([r.predictions[0] for r in alone], abs=1e-3)
    ordered = model.predict(rows, coverage=0.9)
    assert ordered.scenarios == [strictest.name] * 20 + ["like_training"] * 20
    widths = np.diff(ordered.intervals).reshape(2, 20).mean(axis=1)
    assert widths[0] > 1.8 * widths[1]


def test_entities_without_id_are_matched_by_distance():
    rng = np.random.default_rng(0)
    traits, effects, who = rng.normal(size=(200, 12)), rng.normal(size=200), np.arange(1200) % 200
    X = traits[who] + 0.15 * rng.normal(size=(1200, 12))
    known, seen = who < 100, np.arange(1200) < 1000
    fitted = Auto(preset="fast").fit(X[known & seen], effects[who][known & seen])
    assert fitted.result_.diagnostics.risk_estimate.value == pytest.approx(1, abs=0.2)
    kinds = np.array(fitted.model_.predict(X[~seen]).scenarios)
    assert np.mean((kinds == "like_training") == known[~seen]) > 0.9


def test_time_column_keeps_calendar_features():
    days = [date(2021, 1, 4) + timedelta(day) for day in range(400)]
    y = [10.0 * (day.weekday() > 4) + np.sin(index) / 3 for index, day in enumerate(days)]
    fitted = RobustRidge(time_column="day").fit({"day": days[:350]}, y[:350])
    assert [scenario.name for scenario in fitted.result_.diagnostics.scenarios] == ["later_rows"]
    assert np.abs(fitted.predict({"day": days[350:]}) - y[350:]).max() < 1.5


def test_table_without_usable_column_is_rejected():
    y = np.arange(100) % 2
    for column in ({"id": np.arange(100)}, {"a": np.ones(100), "b": [None] * 100}):
        with pytest.raises(InputError, match=r"No column is left.*(an id|constant)"):
            Auto().plan(column, y)


def test_nested_category_does_not_hide_group_effect():
    rng = np.random.default_rng(0)
    stores, brands = rng.integers(80, size=20_000), rng.integers(10, size=20_000)
    y = rng.normal(size=80)[stores] + 3 * rng.normal(size=10)[brands] + rng.normal(size=20_000)
    series = [f"s{store}_b{brand}" for store, brand in zip(stores, brands, strict=True)]
    table = pl.DataFrame({"series": series, "store": stores, "brand": brands.astype(str), "y": y})
    prepared = detect(table, categorical=["brand"], validation="random")[0]
    assert measure_dependence(prepared, "store", stores, ordered=False) > 0
