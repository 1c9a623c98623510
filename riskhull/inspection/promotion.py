"""The champion-challenger test: whether a new model should replace the served one."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.predictions import Predictions
from riskhull.core.result import Comparison, ResultModel
from riskhull.core.runtime import limit_blas_threads
from riskhull.diagnostics.reference_predictions import align_classes
from riskhull.diagnostics.scorecard import CROSS_VALIDATION_INFLATION
from riskhull.inspection.fingerprints import TrainingMatches
from riskhull.inspection.profile import TrainingProfile
from riskhull.metrics import Metric, compare_predictions
from riskhull.metrics.base import ReportText
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.parsing.normalization import normalize_text
from riskhull.preprocessing.encoder import ParsedRows, TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.schema.target import Target
from riskhull.tables.column import format_list, quote
from riskhull.tables.sources import as_column, as_table

_CONFIDENCE = 0.95
_MIN_ROWS, _MAX_ROWS = 30, 100_000
_MIN_CLUSTERS = 10
_BLOCK_ROWS = 2048
_DEFAULT_TARGET_NAME = "y"
_VERDICTS = {
    "better": "The new model is better than the present one",
    "worse": "The new model is worse than the present one",
    "undecided": "The new model is not clearly better than the present one",
}


class Promotion(ResultModel):
    """Whether a new model beat the one in service, on rows that neither had seen."""

    promoted: bool = Field(description="True only if the new model was clearly better.")
    reason: str = Field(description="What was decided and why, in words.")
    comparison: Comparison | None = Field(
        None, description="The paired test, said of the new model; null if none could be made."
    )
    n_rows: int = Field(0, description="The rows of that test.")


# The parts of `ScenarioModel`, `Model` and a fitted `Estimator` that `challenge` uses. Those
# classes are in higher layers.
class _Scenario(Protocol):
    def match_rows(self, encoder: TableEncoder, features: Features) -> np.ndarray: ...


class _Model(Protocol):
    @property
    def input_names(self) -> list[str]: ...
    @property
    def required_columns(self) -> list[str]: ...
    @property
    def encoder(self) -> TableEncoder: ...
    @property
    def target(self) -> Target: ...
    @property
    def scenarios(self) -> Sequence[_Scenario]: ...
    @property
    def profile(self) -> TrainingProfile | None: ...
    @property
    def metric(self) -> Metric: ...
    def find_training_rows(self, rows: ParsedRows, y: np.ndarray) -> TrainingMatches: ...
    def parse_rows(self, X: Any) -> ParsedRows: ...
    def predict_arrays(self, rows: ParsedRows) -> Predictions: ...


class _OutOfFold(Protocol):
    @property
    def rows(self) -> np.ndarray: ...
    @property
    def predictions(self) -> Predictions: ...
    @property
    def evaluation_set(self) -> EvaluationSet: ...


class _Estimator(Protocol):
    @property
    def model_(self) -> _Model: ...
    @property
    def out_of_fold_(self) -> _OutOfFold: ...


def challenge(fitted: _Estimator, X: Any, y: Any, incumbent_model: _Model) -> Promotion:
    """Decide whether a new model should replace the one in service.

    The new model's out-of-fold predictions are compared with the incumbent's in a paired test of
    the new model's metric, on the rows that the incumbent was not trained on. Classifiers are
    compared by log loss, unless the new model's options name or imply a metric.

    Parameters
    ----------
    fitted : Estimator
        The estimator whose `fit` made the new model.
    X, y : as for `fit`
        The table and the target that it was fitted on.
    incumbent_model : Model
        The model in service.

    Returns
    -------
    Promotion
        Where the two cannot be compared, the new model is not promoted, and `reason` says why.
    """
    model, incumbent, validated = fitted.model_, incumbent_model, fitted.out_of_fold_
    if mismatch := _describe_target_mismatch(model.target, incumbent.target):
        return _reject(mismatch)
    if incumbent.profile is None:
        return _reject(
            "The present model was fitted by an earlier release, which kept no record of its "
            "training rows. To compare with it, fit it again."
        )
    table, labels = as_table(X, names=model.input_names), as_column(y)
    if not validated.rows[-1] <= table.n_rows == len(labels):
        raise InputError("`X` and `y` must be those that the new model was fitted on.", field="X")
    try:
        rows = incumbent.parse_rows(table.take(validated.rows - 1))
    except InputError as error:
        return _reject(f"The present model cannot read the new table's columns. {error}")

    targets = incumbent.target.encode(labels.take(validated.rows - 1))
    unseen, caveat = _find_unseen_rows(incumbent.find_training_rows(rows, targets))
    if (count := np.count_nonzero(unseen)) < _MIN_ROWS:
        return _reject(
            f"There are too few fresh rows to compare the models on: {count} of the "
            f"{len(unseen):,} validated rows are new to the present model, and the test needs "
            f"{_MIN_ROWS}."
        )
    tested = np.flatnonzero(unseen)
    tested = tested[validated.evaluation_set.take(tested).sample_indices(_MAX_ROWS)]
    # Prefer rows from groups or times that have no training row of the incumbent.
    clusters = validated.evaluation_set.clusters
    seen_fractions = np.bincount(clusters, ~unseen) / np.maximum(np.bincount(clusters), 1)
    is_new_cluster = seen_fractions <= 3 * incumbent.profile.fingerprints.false_match_rate
    in_scenario = _match_last_scenario(incumbent, rows.take(tested))
    independent = tested[is_new_cluster[clusters[tested]] & in_scenario]
    if len(independent) >= _MIN_ROWS and len(set(clusters[independent])) >= _MIN_CLUSTERS:
        tested = independent

    metric = model.metric.get_comparison_metric()
    reference = incumbent.predict_arrays(rows.take(tested))
    with limit_blas_threads():
        comparison = compare_predictions(
            metric,
            validated.evaluation_set.take(tested),
            validated.predictions.take(tested),
            align_classes(model.target, incumbent.target, reference),
            _CONFIDENCE,
            CROSS_VALIDATION_INFLATION,
        )
    sentences = [
        _describe_comparison(comparison, metric.report_text, len(tested)),
        caveat,
        *_describe_interface_changes(model, incumbent),
    ]
    return Promotion(
        promoted=comparison.verdict == "better",
        reason=" ".join(filter(None, sentences)),
        comparison=comparison,
        n_rows=len(tested),
    )


def _reject(reason: str) -> Promotion:
    return Promotion(promoted=False, reason=reason, comparison=None, n_rows=0)


def _describe_target_mismatch(new: Target, old: Target) -> str | None:
    """Why models of these two targets cannot be compared, or None."""
    are_named = _DEFAULT_TARGET_NAME not in (new.name, old.name)
    if are_named and normalize_text(new.name) != normalize_text(old.name):
        return f"The present model has another target: {quote(old.name)}, not {quote(new.name)}."
    if new.task != old.task:
        return f"The present model treats the target as {old.task}, and the new one as {new.task}."
    if new.classes and sum(new.get_class_index(label) >= 0 for label in old.classes) < 2:
        return (
            f"The present model has other classes: {format_list(old.classes)}, where the new one "
            f"has {format_list(new.classes)}."
        )
    return None


def _find_unseen_rows(matches: TrainingMatches) -> tuple[np.ndarray, str | None]:
    """Mask the rows to compare on, with a caveat if the incumbent may have seen some of them."""
    if matches.is_relabelled:
        return ~matches.is_training, "Rows with changed targets count as fresh."
    if not matches.is_ambiguous.any():
        return ~matches.is_training, None
    return ~matches.is_training, (
        "Some rows have values too frequent to identify them as training rows. They were "
        "kept, which can only favour the present model."
    )


def _match_last_scenario(model: _Model, rows: ParsedRows) -> np.ndarray:
    """Mask the rows of the model's strictest scenario: new groups or later times, if any."""
    match_rows, blocks = model.scenarios[-1].match_rows, rows.split_blocks(_BLOCK_ROWS)
    return np.concatenate([match_rows(model.encoder, block.transform()) for block in blocks])


def _describe_comparison(comparison: Comparison, text: ReportText, n_rows: int) -> str:
    difference = comparison.difference
    scale, unit = (100, " percentage points") if text.percent else (1, "")
    value, low = scale * difference.value, scale * difference.low
    high = "no upper limit" if difference.high is None else f"{scale * difference.high:+.3g}"
    return (
        f"{_VERDICTS[comparison.verdict]} on {n_rows:,} fresh rows: its {text.name} differs by "
        f"{value:+.3g}{unit} ({_CONFIDENCE:.0%} interval {low:+.3g} to {high})."
    )


def _describe_interface_changes(model: _Model, incumbent: _Model) -> list[str]:
    """The differences in required columns and in classes, which affect callers."""
    new, old = model.target, incumbent.target
    known = {normalize_text(name) for name in incumbent.required_columns}
    added = [name for name in model.required_columns if normalize_text(name) not in known]
    changes: dict[str, list[Any]] = {
        "It needs more columns": added,
        "It has more classes": [label for label in new.classes if old.get_class_index(label) < 0],
        "It lacks the classes": [label for label in old.classes if new.get_class_index(label) < 0],
    }
    return [f"{change}: {format_list(names)}." for change, names in changes.items() if names]
