"""Extracts the rules of a dyadic model, with the predictions of its postprocessor."""

import numpy as np

from riskhull.core.predictions import PredictOptions
from riskhull.core.result import Rule
from riskhull.inspection.rules.conditions import build_axis_formatters, format_conditions
from riskhull.model import Model
from riskhull.model_selection.preparation import PreparedTable
from riskhull.pipeline.experiment import ScenarioFit
from riskhull.predictors.dyadic import DyadicPredictor


def extract_rules(
    model: Model, fits: list[ScenarioFit], prepared: PreparedTable
) -> list[Rule] | None:
    """Return the rules of every scenario that a dyadic partition serves, or None if none does."""
    rules = []
    for scenario, fit in zip(model.scenarios, fits, strict=True):
        partition, data = scenario.predictors[0], fit.data
        if not isinstance(partition, DyadicPredictor):
            continue
        cells = partition.find_cells(data.X)
        _, first_rows, row_counts = np.unique(cells, return_index=True, return_counts=True)
        features = data.encoded.take(first_rows)
        predictions = scenario.postprocessor.predict(
            features, scenario.predict_scores(features), model.classes, PredictOptions()
        )
        error_weights = np.bincount(cells, data.weights * (predictions.decisions[cells] != data.y))
        error_rates = error_weights / np.bincount(cells, data.weights)
        formatters = build_axis_formatters(partition.axes, fit.encoder, data.X, prepared.table)
        regions = partition.tree.get_regions(len(formatters))
        labels = model.target.decode(predictions.decisions)
        rules += [
            Rule(
                conditions=format_conditions(formatters, regions[cell]),
                prediction=labels[cell],
                probabilities=predictions.required_probabilities[cell].tolist(),
                n_rows=row_counts[cell],
                error=error_rates[cell],
                scenario=scenario.name if len(fits) > 1 else None,
            )
            for cell in np.argsort(-row_counts, kind="stable")
        ]
    return rules or None
