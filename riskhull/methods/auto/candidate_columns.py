"""The `candidate_columns` option: finding, checking and encoding the user's own predictions.

Their features come last in the encoder. Learners are fitted on the features before them, and
their predictors ignore the rest.
"""

from dataclasses import replace
from typing import NoReturn

import numpy as np
from scipy.special import expit, softmax

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.learners.external import ExternalTask
from riskhull.model_selection.preparation import PreparedTable
from riskhull.parsing.normalization import normalize_text
from riskhull.predictors.external import ExternalPredictor
from riskhull.predictors.link import Link
from riskhull.preprocessing.base import Feature
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.preprocessing.numeric import NumberTransformer
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.column_format import NUMERIC_TYPES
from riskhull.tables.table import Table
from riskhull.training.data import TrainingData

_OPTION = "candidate_columns"
_PROBABILITY_SUM_TOLERANCE, _MAX_VALUE_RATIO = 0.02, 1e6
# A column looks fitted in sample if its squared error is below this fraction of the reference's,
# or if the reference's coefficient beside it is significantly below `_MAX_COEFFICIENT`.
_MAX_ERROR_RATIO, _MAX_COEFFICIENT, _MIN_Z_SCORE = 0.2, -0.1, 3.0


def find_columns(table: Table, name: str) -> list[Column]:
    """The column `name`, or else the columns whose names start with `name_`."""
    prefix = normalize_text(f"{name}_")
    columns = [column for column in table.columns if normalize_text(column.name).startswith(prefix)]
    return columns if columns and not table.find(name) else [table.column(name, field=_OPTION)]


def resolve_columns(prepared: PreparedTable, names: list[str]) -> dict[str, list[Column]]:
    """Each candidate's columns: one, or one for each class in the order of the classes."""
    resolved, classes = {}, prepared.target.classes
    for name in names:
        if len(classes) < 3 and (column := prepared.table.find(name)) is not None:
            resolved[name] = [column]
            continue
        expected = [f"{name}_{label}" for label in classes] or [name]
        if missing := [each for each in expected if prepared.table.find(each) is None]:
            _reject(f"names {quote(name)}, but the table lacks {format_list(missing)}")
        resolved[name] = [prepared.table.column(each) for each in expected]
    used = [column.name for columns in resolved.values() for column in columns]
    if repeated := [name for index, name in enumerate(used) if name in used[:index]]:
        _reject(f"names {quote(repeated[0])} twice")
    for name in names:
        if extra := [c.name for c in find_columns(prepared.table, name) if c.name not in used]:
            _reject(f"names {quote(name)}, but {quote(extra[0])} is not its probability of a class")
    return resolved


def check_values(prepared: PreparedTable, names: list[str]) -> None:
    """Raise `InputError` unless every row has a number, or valid probabilities."""
    is_probability = bool(prepared.target.classes)
    max_value = _MAX_VALUE_RATIO * (np.abs(prepared.y).max() + 1)
    for name, columns in resolve_columns(prepared, names).items():
        total = np.zeros(len(prepared.y))
        for column in columns:
            column_format = prepared.schema[column.name].format
            if column_format.value_type not in NUMERIC_TYPES:
                _reject(
                    f"requires numbers, but {quote(column.name)} holds {column.describe_cell(0)}"
                )
            values = column_format.parse(column).values
            is_valid = (
                (values >= 0) & (values <= 1) if is_probability else np.abs(values) <= max_value
            )
            if not is_valid.all():
                expected = (
                    "a probability from 0 to 1"
                    if is_probability
                    else "a number in the target's units"
                )
                cell = column.describe_cell(int(is_valid.argmin()))
                _reject(f"requires {expected} in every row, but {quote(column.name)} holds {cell}")
            total += values
        worst = int(np.abs(total - 1).argmax())
        if len(columns) > 1 and abs(total[worst] - 1) > _PROBABILITY_SUM_TOLERANCE:
            row = columns[0].get_row(worst)
            _reject(
                f"names {quote(name)}, whose probabilities sum to {total[worst]:.3g} in row {row}"
            )


def _reject(reason: str) -> NoReturn:
    raise InputError(f"`{_OPTION}` {reason}.", field=_OPTION)


def append_transformers(encoder: TableEncoder, prepared: PreparedTable) -> TableEncoder:
    """Add an unscaled feature for each column with the role `candidate`."""
    transformers = [
        NumberTransformer(
            column=name,
            features=[Feature(name=name, column=name)],
            fill_value=0.0,
            has_missing_indicator=False,
            allows_missing=False,
            detects_sentinels=False,
        )
        for name in get_input_names(prepared)
    ]
    return TableEncoder(**dict(encoder) | {"transformers": encoder.transformers + transformers})


def get_input_names(prepared: PreparedTable) -> list[str]:
    return [name for name in prepared.table.names if prepared.schema[name].role == "candidate"]


def drop_candidate_features(data: TrainingData, prepared: PreparedTable) -> TrainingData:
    """The data that learners see."""
    width = len(data.features) - len(get_input_names(prepared))

    def narrow(features: Features) -> Features:
        return replace(features, dense=np.ascontiguousarray(features.dense[:, :width]))

    holdout = None if data.holdout is None else narrow(data.holdout)
    return replace(
        data, encoded=narrow(data.encoded), holdout=holdout, features=data.features[:width]
    )


def create_tasks(
    data: TrainingData, prepared: PreparedTable, names: list[str], positive: int | None
) -> tuple[list[ExternalTask], list[Notice]]:
    """One task for each of `names`. Without `positive`, a probability's class is inferred."""
    indices = {feature.column: index for index, feature in enumerate(data.features)}
    tasks, notices = [], []
    for name, columns in resolve_columns(prepared, names).items():
        features = np.array([indices[column.name] for column in columns])
        if data.is_regression:
            predictor = ExternalPredictor(
                feature_indices=features,
                transform="log1p" if data.metric.metric == "rmsle" else "identity",
                link=Link(gain=1 / data.y_scale, shift=-data.y_offset / data.y_scale),
                exposure_index=indices.get(prepared.schema.role_columns.get("exposure_column", "")),
            )
        elif data.n_classes > 2:
            link = Link(gain=0.5, centred=True)
            predictor = ExternalPredictor(feature_indices=features, transform="log", link=link)
        else:
            index = 1 if len(columns) == 2 else positive
            if index is None:
                index = int(data.X[:, features[0]] @ (data.y - data.y.mean()) > 0)
                message = (
                    f"{quote(name)} is read as the probability of the class "
                    f"{quote(prepared.target.classes[index])}. `positive_class` overrides that."
                )
                notices += [Notice(code="candidate_class", message=message)] * (
                    index != data.metric.positive
                )
            link = Link(gain=index - 0.5)
            predictor = ExternalPredictor(
                feature_indices=features[-1:], transform="logit", link=link
            )
        tasks.append(ExternalTask(column=name, predictor=predictor))
    return tasks, notices


def report_in_sample_columns(
    data: TrainingData, rows: np.ndarray, scores: dict[str, np.ndarray], reference: np.ndarray
) -> list[Notice]:
    """Compare each column's (m, k) scores of `rows` with an out-of-fold `reference`.

    A column that was fitted in sample equals the signal plus a fraction of each row's own noise.
    Subtracting the reference isolates that noise, so the reference gets a negative coefficient
    when the target is regressed on both. Beside an out-of-fold column its coefficient is about 0
    or positive.
    """

    def to_centered_means(values: np.ndarray) -> np.ndarray:
        if data.n_classes:
            values = 2 * (expit(2 * values) if data.n_classes == 2 else softmax(2 * values, 1)) - 1
        return (values - data.compute_mean_target(rows)).ravel()

    y, names = (data.targets[rows] - data.compute_mean_target(rows)).ravel(), []
    for name, column_scores in scores.items():
        design = np.column_stack([to_centered_means(column_scores), to_centered_means(reference)])
        error, reference_error = np.sum((design - y[:, None]) ** 2, axis=0)
        influence = np.linalg.pinv(design)
        coefficients = influence @ y
        by_row = (influence[1] * (y - design @ coefficients)).reshape(len(rows), -1).sum(axis=1)
        upper_limit = coefficients[1] + _MIN_Z_SCORE * np.linalg.norm(by_row)
        if error < reference_error * (1 if upper_limit < _MAX_COEFFICIENT else _MAX_ERROR_RATIO):
            names.append(name)
    message = (
        f"The predictions in {format_list(names)} look fitted in sample: they track the noise of "
        "their own rows. Their weight and the error estimate are then too optimistic. Send "
        "out-of-fold predictions, such as those of `cross_val_predict`."
    )
    return [Notice(code="candidate_in_sample", message=message)] if names else []
