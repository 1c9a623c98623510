"""Tabulates a model whose members are all additive: one table of effects for each column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskhull.core.predictions import PredictOptions
from riskhull.core.result import Label, ShapeFunction, ShapeLink
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.pipeline.experiment import ScenarioFit
from riskhull.predictors.additive import AdditivePredictor
from riskhull.predictors.link import Link
from riskhull.preprocessing.base import ColumnTransformer, Feature, OutputBuffer
from riskhull.preprocessing.category import CategoryTransformer
from riskhull.preprocessing.numeric import NumberTransformer
from riskhull.preprocessing.text import TextTransformer
from riskhull.training.data import TrainingData

_N_LINK_POINTS, _MAX_SAMPLE_ROWS = 201, 5000


def compute_shape_functions(
    fit: ScenarioFit, classes: list[Label]
) -> tuple[list[ShapeFunction], ShapeLink] | tuple[None, None]:
    """Effects are centered on the training rows. None if no such tables describe the model."""
    data, postprocessor = fit.data, fit.result.assessment.postprocessor
    predictors = fit.result.selection.predictors
    members = [each for each in predictors if isinstance(each, AdditivePredictor)]
    is_log = any(member.link.max_margin is not None for member in members)
    if (
        len(members) < len(predictors)
        or (is_log and (len(members) > 1 or len(members[0].members) > 1))
        or (postprocessor.error_model and postprocessor.error_model.quantile)
        or any(isinstance(each, TextTransformer) for each in fit.encoder.transformers)
    ):
        return None, None
    # The sum of the effects is the margin under a log link, and otherwise gain * score + shift.
    model = members[0] if is_log else AdditivePredictor.from_sum(members)
    positive = data.metric.positive or 0
    gain, shift = (-2.0 if data.n_classes == 2 and not positive else 2.0), 0.0
    if data.is_regression:
        gain, shift = (
            (1.0, float(np.log(model.link.gain * data.y_scale)))
            if is_log
            else (data.y_scale, data.y_offset)
        )
    rows = slice(None, None, 1 + len(data.y) // _MAX_SAMPLE_ROWS)
    terms, coefficients = model.basis(data.X[rows], dtype=np.float64), gain * model.members[0]
    means = np.average(terms, axis=1, weights=data.weights[rows])
    labels: list[Label | None] = [*classes] if data.n_classes > 2 else [None]
    functions = [
        function
        for label, output_coefficients in zip(labels, coefficients, strict=True)
        for transformer in fit.encoder.transformers
        for function in _Tabulator(
            data,
            model,
            output_coefficients[:-1],
            means,
            fit.encoder.spans[transformer.column],
            label,
        ).tabulate_column(transformer)
    ]
    sums = predictions = np.empty(0)
    if data.n_classes < 3:
        row_sums = coefficients[0, :-1] @ terms + coefficients[0, -1] + shift
        padding = np.ptp(row_sums) / 4
        sums = np.linspace(row_sums.min() - padding, row_sums.max() + padding, _N_LINK_POINTS)
        scores = (model.link if is_log else Link())((sums[None, :, None] - shift) / gain)
        features = data.encoded.take(np.zeros(len(sums), np.intp))
        outputs = postprocessor.predict(features, scores, classes, PredictOptions())
        predictions = outputs.required_probabilities[:, positive] if classes else outputs.decisions
    return functions, ShapeLink(
        scale="log_odds"
        if classes
        else "log"
        if is_log or data.metric.metric == "rmsle"
        else "target",
        intercepts=(coefficients @ np.append(means, 1) + shift).tolist(),
        sums=sums.tolist(),
        predictions=predictions.tolist(),
        label=classes[positive] if data.n_classes == 2 else None,
    )


@dataclass(frozen=True)
class _Tabulator:
    """Evaluates one output's terms for the features in `span`."""

    data: TrainingData
    model: AdditivePredictor
    coefficients: np.ndarray
    means: np.ndarray
    span: slice
    label: Label | None

    def tabulate_column(self, transformer: ColumnTransformer) -> Iterator[ShapeFunction]:
        """A date or a time has one table for each of its features."""
        name = transformer.column
        if isinstance(transformer, CategoryTransformer):
            texts = transformer.categories.texts
            *effects, other = self._evaluate_values(
                transformer, np.append(np.arange(len(texts)), -1)
            )
            yield ShapeFunction(
                column=name,
                feature=name,
                label=self.label,
                kind="category",
                values=[text for text in texts if text],
                effects=[effect for text, effect in zip(texts, effects, strict=True) if text],
                missing_effect=effects[texts.index("")] if "" in texts else other,
                other_effect=other,
            )
        elif isinstance(transformer, NumberTransformer):
            function = self._tabulate_feature(self.span.start, transformer.features[0])
            values = np.append(np.array(function.values, float), np.nan)
            *effects, missing = self._evaluate_values(transformer, values)
            yield function.model_copy(update={"effects": effects, "missing_effect": missing})
        else:
            for index, feature in enumerate(transformer.features, self.span.start):
                yield self._tabulate_feature(index, feature)

    def _evaluate_values(self, transformer: ColumnTransformer, values: np.ndarray) -> list[float]:
        output = OutputBuffer(np.zeros((len(values), len(transformer.features))), [], [], False)
        transformer.transform(values, output)
        offsets, scales = np.array([(f.offset, f.scale) for f in transformer.features]).T
        return self._evaluate_features(self.span.start, (output.dense - offsets) / scales).tolist()

    def _evaluate_features(self, start: int, encoded: np.ndarray) -> np.ndarray:
        """The centered effects of `encoded`, whose columns are the features from `start`."""
        indices = self.model.basis.feature_indices - start
        is_used = (indices >= 0) & (indices < encoded.shape[1])
        basis = PiecewiseLinearBasis(
            feature_indices=indices[is_used], parameters=self.model.basis.parameters[is_used]
        )
        terms = basis(encoded, dtype=np.float64) - self.means[is_used, None]
        return self.coefficients[is_used] @ terms

    def _tabulate_feature(self, index: int, feature: Feature) -> ShapeFunction:
        basis, column = self.model.basis, self.data.X[:, index]
        is_used = basis.feature_indices == index
        limits, slopes = basis.parameters[is_used, :2], basis.parameters[is_used, 3] / feature.scale
        knots = np.union1d(limits[np.isfinite(limits)], [column.min(), column.max()])
        slope_below, slope_above = (self.coefficients[is_used] * slopes) @ np.isinf(limits)
        return ShapeFunction(
            column=feature.column,
            feature=feature.name,
            label=self.label,
            kind="number",
            values=(knots * feature.scale + feature.offset).tolist(),
            effects=self._evaluate_features(index, knots[:, None]).tolist(),
            slope_below=slope_below,
            slope_above=slope_above,
        )
