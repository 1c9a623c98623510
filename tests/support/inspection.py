"""Generated tables and exact Shapley values, for importance, explanations and drift."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from riskhull import Model, Runtime

_WORDS = ["".join(letters) for letters in itertools.product("bdkmt", "aeiou", "lnrs")]

type Rng = np.random.Generator


def fit_single_threaded(estimator: Any, X: Any, y: Any) -> Any:
    return estimator.fit(X, y, runtime=Runtime(threads=1))


def make_one_informative_column(n: int, task: str, rng: Rng) -> tuple[pd.DataFrame, np.ndarray]:
    """Generate six numeric and two categorical noise columns, and `sex`, on which y depends."""
    X = pd.DataFrame(rng.normal(size=(n, 6))).add_prefix("noise")
    for name in ("region", "branch"):
        X[name] = rng.choice(_WORDS[:20], n)
    X["sex"] = rng.choice(["male", "female"], n)
    is_male = X["sex"].to_numpy() == "male"
    if task == "classification":
        return X, is_male ^ (rng.random(n) < 0.2)
    return X, is_male + rng.normal(size=n)


def make_interactions(n: int, d: int, rng: Rng) -> tuple[np.ndarray, np.ndarray]:
    """Generate a target with a linear term, a sine, and two-way and three-way interactions."""
    X = rng.normal(size=(n, d))
    mean = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + 0.7 * X[:, 0] * X[:, 4] * X[:, 5]
    return X, mean + 0.3 * rng.normal(size=n)


def make_mixed_table(n: int, rng: Rng, *, later: int = 0) -> pd.DataFrame:
    """Generate ties, missing values, heavy tails, rare categories, ids, dates and text.

    `later` shifts the dates by that many days, and offsets the ids.
    """
    dates = pd.Timestamp("2022-01-01") + pd.to_timedelta(later + rng.integers(0, 400, n), "D")
    words = np.array(_WORDS)[rng.zipf(1.3, (n, 12)) % len(_WORDS)]
    columns = {
        "x": rng.normal(size=n),
        "income": rng.lognormal(10.5, 0.6, n).round(),
        "ties": rng.poisson(0.3, n) / 10,
        "flag": rng.random(n) < 0.03,
        "gaps": np.where(rng.random(n) < 0.3, np.nan, rng.random(n)),
        "tails": rng.standard_t(3, n),
        "colour": rng.choice(["red", "green", "blue"], n),
        "brand": [_WORDS[rank % 40] for rank in rng.zipf(2, n)],
        "postcode": [f"P{code}" for code in rng.integers(0, 200, n)],
        "customer_id": 1000 * later + rng.integers(0, n // 4 + 3, n),
        "date": dates,
        "month": dates.month,
        "year": dates.year,
        "review": [" ".join(row[: rng.integers(6, 13)]) for row in words],
    }
    return pd.DataFrame(columns)


def make_output_function(model: Model, row: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the explained output: the value, or the probability of `row`'s predicted class."""
    decision = model.predict_arrays(model.parse_rows(row[None])).decisions[0]

    def compute_output(X: np.ndarray) -> np.ndarray:
        predictions = model.predict_arrays(model.parse_rows(X))
        probabilities = predictions.probabilities
        return predictions.decisions if probabilities is None else probabilities[:, decision]

    return compute_output


def compute_exact_shapley(model: Model, background: np.ndarray, row: np.ndarray) -> np.ndarray:
    """Compute Shapley values by enumerating all coalitions."""
    d = len(row)
    coalitions = np.array(list(itertools.product([False, True], repeat=d)))
    X = np.where(coalitions[:, None], row, background).reshape(-1, d)
    values = make_output_function(model, row)(X).reshape(len(coalitions), -1).mean(axis=1)
    weights = np.array([1 / (d * math.comb(d - 1, size)) for size in range(d)] + [0])
    sizes = coalitions.sum(axis=1, keepdims=True)
    return values @ np.where(coalitions, weights[sizes - 1], -weights[sizes])


def get_background(model: Model) -> np.ndarray:
    """Return the background rows of a model whose columns are all numeric."""
    assert model.profile is not None
    return model.profile.background.numbers.T


def compute_contributions(model: Model, X: Any) -> np.ndarray:
    """Return an array of shape (n_rows, n_columns)."""
    contributions = model.predict(X, explain=True).contributions or []
    return np.array([list(row.values()) for row in contributions])


def compute_relative_errors(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.linalg.norm(actual - expected, axis=1) / np.linalg.norm(expected, axis=1)
