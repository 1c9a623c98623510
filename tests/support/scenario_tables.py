"""Generated tables with duplicates, groups, dates, high cardinality and rare classes.

Each generator returns a training table and a test table of the rows that the model would see in
production. The target is the column `y`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from riskhull.core.runtime import Runtime
from riskhull.methods import METHODS

# Enough test rows that the true risk is more precise than its estimate.
_TEST_RATIO, _FUTURE_PATH_COUNT = 6, 20
type Rng = np.random.Generator
type Tables = tuple[pl.DataFrame, pl.DataFrame]


def _make_frame(X: np.ndarray, y: np.ndarray, **columns: Any) -> pl.DataFrame:
    return pl.DataFrame({**columns, **{f"x{i}": x for i, x in enumerate(X.T)}, "y": y})


def _sample_labels(logits: np.ndarray, rng: Rng) -> np.ndarray:
    return np.where(rng.random(len(logits)) < expit(logits), "yes", "no")


def _to_dates(days: np.ndarray) -> list[date]:
    return [date(2015, 1, 1) + timedelta(day) for day in days.tolist()]


def _split_rows(table: pl.DataFrame, n: int) -> Tables:
    return table[:n], table[n:]


def make_postcodes(n: int, rng: Rng) -> Tables:
    """There are more postcodes than rows, and the first half of them are mostly positive."""
    size, count = n + _TEST_RATIO * n, 3 * n // 2
    code = rng.integers(count, size=size)
    y = _sample_labels(np.where(code < count / 2, 2.2, -2.2), rng)
    X = rng.normal(size=(size, 2))
    return _split_rows(_make_frame(X, y, postcode=[f"P{c:05}" for c in code]), n)


def make_singleton_devices(n: int, rng: Rng) -> Tables:
    """Devices that occur once are mostly positive."""
    size = n + _TEST_RATIO * n
    is_singleton = rng.random(size) < 0.3
    names = rng.permutation(size + n // 20)
    device = np.where(is_singleton, names[:size], names[size + rng.integers(n // 20, size=size)])
    y = _sample_labels(np.where(is_singleton, 2.2, -2.2), rng)
    X = rng.normal(size=(size, 2))
    return _split_rows(_make_frame(X, y, device=[f"D{d}" for d in device]), n)


def make_duplicates(n: int, rng: Rng, *, times: int = 3, perturbation: str) -> Tables:
    """Labels are random. Each row occurs `times` times, changed only by `perturbation`."""
    rows = rng.permutation(n) % (n // times)
    rows = np.append(rows, n + np.arange(_TEST_RATIO * n))
    X, y = (
        rng.normal(size=(n + _TEST_RATIO * n, 5))[rows],
        _sample_labels(np.zeros(n + _TEST_RATIO * n), rng)[rows],
    )
    if perturbation == "jitter":
        X += 0.01 * rng.normal(size=X.shape)
    if perturbation == "zero rows":
        X[:10], y[:10] = 0, "no"
    extra = {"ticket": rng.integers(10**6, size=len(y))} if perturbation == "ticket" else {}
    return _split_rows(_make_frame(X, y, **extra), n)


def make_patients(n: int, rng: Rng, *, column: str | None, regression: bool = False) -> Tables:
    """Each patient has six visits, constant features and a random effect on the target."""
    patient = np.append(rng.permutation(n) // 6, n + np.arange(_TEST_RATIO * n))
    patient_features = rng.normal(size=(n + _TEST_RATIO * n, 5))[patient]
    X = np.column_stack([patient_features, rng.normal(size=(len(patient), 2))])
    patient_effect = 1.5 * rng.normal(size=n + _TEST_RATIO * n)[patient]
    signal = patient_features[:, 0] + 0.3 * X[:, -1] + patient_effect
    y = signal + 0.3 * rng.normal(size=len(X)) if regression else _sample_labels(5 * signal, rng)
    return _split_rows(_make_frame(X, y, **({column: patient + 1000} if column else {})), n)


def make_shops(n: int, rng: Rng) -> Tables:
    """Forty shops have random effects, and their only feature is an id."""
    shop = np.append(rng.integers(40, size=n), 40 + np.arange(_TEST_RATIO * n))
    X = rng.normal(size=(len(shop), 3))
    y = X[:, 0] + rng.normal(size=shop.max() + 1)[shop] + 0.5 * rng.normal(size=len(X))
    names = rng.permutation(shop.max() + 1)[shop]
    return _split_rows(_make_frame(X, y, shop_id=[f"S{name}" for name in names]), n)


def _make_future_steps(n: int, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's time step and path: 0 for the shared past, from 1 for the futures."""
    steps = np.append(np.arange(n), np.tile(n + np.arange(horizon), _FUTURE_PATH_COUNT))
    return steps, np.append(np.zeros(n, int), np.repeat(np.arange(_FUTURE_PATH_COUNT) + 1, horizon))


def make_random_walk(n: int, rng: Rng) -> Tables:
    """A daily series, with simulated continuations of a tenth of its length."""
    day, future = _make_future_steps(n, n // 10)
    increments = rng.normal(size=(_FUTURE_PATH_COUNT + 1, day.max() + 1))
    increments[:, :n] = increments[0, :n]
    X = rng.normal(size=(len(day), 2))
    y = increments.cumsum(axis=1)[future, day] + X[:, 0]
    return _split_rows(_make_frame(X, y, day=_to_dates(day)), n)


def make_autocorrelated_noise(n: int, rng: Rng) -> Tables:
    """Five rows per day share a random effect that is a three-day moving average."""
    step, future = _make_future_steps(n, n // 5)
    day, shocks = step // 5, rng.normal(size=(_FUTURE_PATH_COUNT + 1, step.max() // 5 + 3))
    shocks[:, : n // 5 + 2] = shocks[0, : n // 5 + 2]
    day_effect = sum(shocks[future, day + lag] for lag in range(3)) / 3**0.5
    X = rng.normal(size=(len(day), 3))
    y = _sample_labels(2 * X[:, 0] + 2.5 * day_effect, rng)
    return _split_rows(_make_frame(X, y, sold=_to_dates(day)), n)


def make_independent_rows(n: int, rng: Rng) -> Tables:
    """The rows are independent. The region is informative; the date and customer id are not."""
    size = n + _TEST_RATIO * n
    X, region = rng.normal(size=(size, 4)), rng.integers(8, size=size)
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * region + 0.5 * rng.normal(size=size)
    columns = {
        "signed": _to_dates(rng.integers(1000, size=size)),
        "region": [f"R{index}" for index in region],
        "customer_id": rng.integers(n // 4, size=size),
    }
    return _split_rows(_make_frame(X, y, **columns), n)


def make_forty_classes(n: int, rng: Rng) -> Tables:
    """Class frequencies follow a power law."""
    frequencies = 1 / np.arange(1, 41) ** 1.5
    y = rng.choice(40, n + _TEST_RATIO * n, p=frequencies / frequencies.sum())
    X = 1.5 * rng.normal(size=(40, 8))[y] + rng.normal(size=(len(y), 8))
    return _split_rows(_make_frame(X, np.char.add("c", y.astype(str))), n)


@dataclass(frozen=True)
class TableCase:
    """A generator, the acceptable primary scenarios for its tables, and the fit options."""

    generate: Callable[[int, Rng], Tables]
    scenarios: tuple[str, ...] = ("like_training",)
    options: tuple[tuple[str, Any], ...] = ()


_GROUPS, _LATER = ("new_groups",), ("later_rows",)
TABLE_CASES = {
    "postcodes": TableCase(make_postcodes),
    "single devices": TableCase(make_singleton_devices),
    "copies with a ticket": TableCase(partial(make_duplicates, perturbation="ticket")),
    "copies with jitter": TableCase(partial(make_duplicates, perturbation="jitter")),
    "doubled, with zero rows": TableCase(
        partial(make_duplicates, times=2, perturbation="zero rows")
    ),
    "patients with an id": TableCase(partial(make_patients, column="id"), _GROUPS),
    "patients under another name": TableCase(
        partial(make_patients, column="who", regression=True), _GROUPS
    ),
    "patients without an id": TableCase(
        partial(make_patients, column=None), (*_GROUPS, "like_training")
    ),
    "forty shops": TableCase(make_shops, _GROUPS),
    "random walk": TableCase(make_random_walk, _LATER),
    "slow noise": TableCase(make_autocorrelated_noise, _LATER),
    "slow noise, time given": TableCase(
        make_autocorrelated_noise, _LATER, (("time_column", "sold"),)
    ),
    "harmless date, region and id": TableCase(make_independent_rows),
    "forty classes, 0.5 s": TableCase(make_forty_classes, options=(("time_budget_s", 0.5),)),
}


@dataclass(frozen=True)
class ScenarioResult:
    """One fit's risk estimate, and its performance on the test rows."""

    regression: bool
    estimated_risk: float
    true_risk: float
    interval_covers: bool
    is_expected_scenario: bool
    coverage: float
    """The coverage of the 90% sets or intervals."""


def simulate_scenario(
    method: str, case_name: str, n: int, seed: int, **options: Any
) -> ScenarioResult | None:
    """Fit with `options` and the case's. Return None if the method does not support the task."""
    train, test = TABLE_CASES[case_name].generate(n, np.random.default_rng([seed, n]))
    regression = train["y"].dtype.is_float()
    if ("regression" if regression else "classification") not in METHODS[method].tasks:
        return None
    estimator = METHODS[method](seed=seed, **dict(TABLE_CASES[case_name].options), **options)
    if method == "auto" and case_name == "random walk":
        # This table is a forecast, whose stated error holds up to its horizon.
        estimator.set_params(horizon=test["day"].n_unique())
    estimator.fit(train.drop("y"), train["y"], runtime=Runtime(threads=1))
    diagnostics = estimator.result_.diagnostics
    prediction = estimator.model_.predict(test, coverage=0.9)
    truth, predictions = test["y"].to_numpy(), np.array(prediction.predictions)
    if prediction.intervals is not None:
        low, high = np.array(prediction.intervals).T
        true_risk = np.sqrt(np.mean((predictions - truth) ** 2))
        is_covered = (low <= truth) & (truth <= high)
    else:
        true_risk = np.mean(predictions != truth)
        sets = prediction.sets or []
        is_covered = [label in labels for label, labels in zip(truth, sets, strict=True)]
    risk = diagnostics.risk_estimate
    return ScenarioResult(
        regression,
        risk.value,
        float(true_risk),
        risk.low <= true_risk <= (np.inf if risk.high is None else risk.high),
        diagnostics.scenario in TABLE_CASES[case_name].scenarios,
        float(np.mean(is_covered)),
    )
