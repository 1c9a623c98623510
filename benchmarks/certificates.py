"""Checks of the certificate's bounds against the true risks of all candidates."""

from dataclasses import replace
from typing import Any

import numpy as np

from riskhull.core.runtime import Runtime
from riskhull.methods import METHODS
from riskhull.pipeline.certification import predict_with_candidates
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.tables.sources import as_table
from riskhull.training.data import TrainingData
from riskhull.training.selection import Selection
from tests.support.known_risk import NOISE, REGRESSION, BoundCheck, SimulatedData

_NOISE_QUANTILES = NOISE.ppf((np.arange(200) + 0.5) / 200)


def check_certificate(
    method: str, distribution: str, n: int, seed: int, *, grouped: bool, holdout: float | None
) -> dict[str, BoundCheck]:
    """Check each finite-sample bound. If `grouped`, each row is repeated one to five times."""
    sample = SimulatedData.generate(distribution, n, seed)
    row_indices = np.repeat(np.arange(n), np.arange(n) % 5 + 1 if grouped else 1)
    captured: dict[str, Any] = {}
    base: Any = METHODS[method]

    class InstrumentedEstimator(base):
        """Scores the test rows with every candidate, by appending them to the holdout."""

        def fit_encoder(self, *args: Any) -> TableEncoder:
            encoder: TableEncoder = super().fit_encoder(*args)
            captured["features"] = encoder.transform(as_table(sample.X_test))[0]
            return encoder

        def select_candidates(self, data: TrainingData) -> Selection:
            assert data.holdout is not None
            X = np.vstack([data.holdout.dense, captured["features"].dense])
            selection = super().select_candidates(replace(data, holdout=Features.from_dense(X)))
            scores, captured["scores"] = np.split(selection.holdout_scores, [len(data.holdout)], 1)
            return replace(selection, holdout_scores=scores)

    repeated_rows = "grouped" if grouped else None
    estimator = InstrumentedEstimator(holdout=holdout, seed=seed, repeated_rows=repeated_rows)
    estimator.fit(sample.X[row_indices], sample.y[row_indices], runtime=Runtime(threads=1))
    model, predictions = estimator.model_, estimator.predict(sample.X_test)
    all_bounds = estimator.result_.diagnostics.bounds
    bounds = {bound.name: bound for bound in all_bounds if bound.guarantee == "finite_sample"}
    candidates = predict_with_candidates(
        model.scenarios[-1].postprocessor, captured["features"], captured["scores"], model.classes
    )
    if distribution == REGRESSION:
        cap = bounds["capped_rmse"].terms["cap"]
        risk = _compute_capped_loss(predictions - sample.truth, cap)
        risks = [_compute_capped_loss(values - sample.truth, cap) for values in candidates]
        true_values = {"capped_rmse": cap * risk**0.5}
    else:
        risk = sample.compute_risk(predictions)
        risks = [sample.compute_risk(estimator.classes_[codes]) for codes in candidates]
        true_values = {"holdout": risk}
    true_values["oracle_inequality"] = risk - min(risks)
    return {name: BoundCheck(bounds[name].value, value) for name, value in true_values.items()}


def _compute_capped_loss(biases: np.ndarray, cap: float) -> float:
    grid = np.linspace(biases.min(), biases.max(), 200)
    losses = np.minimum(((grid[:, None] + _NOISE_QUANTILES) / cap) ** 2, 1).mean(axis=1)
    return float(np.interp(biases, grid, losses).mean())
