"""Detection of covariate shift between the training rows and new rows."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.inspection.drift_result import ColumnDrift, Drift
from riskhull.inspection.profile import TrainingProfile
from riskhull.inspection.summaries import DriftTests, get_category_codes, get_numeric_values
from riskhull.numerics.rounding import round_coarsely
from riskhull.parsing.dates import format_date
from riskhull.preprocessing.category import CategoryTransformer
from riskhull.preprocessing.encoder import ParsedRows
from riskhull.tables.column import quote

_FALSE_ALARM_RATE = 0.04
# The notice looks at about this many evenly spaced rows, and needs this fraction of outliers.
_CHECKED_ROWS, _MIN_OUTLIER_FRACTION = 20, 0.1
# A column is reported as unusable if missing or unseen values were rare, and are now dominant.
_MIN_UNUSABLE_ROWS, _MIN_UNUSABLE_FRACTION, _MAX_TRAINING_FRACTION = 20, 0.8, 0.1
_MAX_COLUMNS_SHOWN = 5
_DAY_SECONDS = 86_400


def measure_drift(profile: TrainingProfile, rows: ParsedRows) -> Drift:
    """Test every column, with a Bonferroni correction of `_FALSE_ALARM_RATE`."""
    if not len(rows):
        raise InputError("`X` has no rows to test for drift.", field="X")
    names = rows.encoder.columns
    alpha = _FALSE_ALARM_RATE / max(len(profile.numbers.columns) + len(profile.categories), 1)
    columns = [ColumnDrift(name=name, drifted=False, size=0, change=None) for name in names]
    min_p_values = np.ones(len(names))
    for j, tests, describe_test in _run_tests(profile, rows):
        min_p_values[j] = min(min_p_values[j], tests.p_values.min())
        sizes = np.abs(tests.new_fractions - tests.training_fractions) * (tests.p_values <= alpha)
        worst = int(sizes.argmax())
        if sizes[worst] > columns[j].size:
            change = (
                f"Rows {describe_test(worst)}: {tests.new_fractions[worst]:.1%} now, "
                f"and {tests.training_fractions[worst]:.1%} in training."
            )
            columns[j] = ColumnDrift(name=names[j], drifted=True, size=sizes[worst], change=change)
    order = np.lexsort(np.array([min_p_values, [-column.size for column in columns]]))
    return Drift(
        drifted=any(column.drifted for column in columns),
        n_rows=len(rows),
        columns=[columns[j] for j in order],
        notices=rows.notices,
    )


def get_drift_notices(profile: TrainingProfile | None, rows: ParsedRows) -> list[Notice]:
    """A notice of gross drift, such as a wrong unit. It must be cheap: every prediction runs it."""
    if profile is None or not len(rows):
        return []
    sample = slice(rows.rows.start, rows.rows.stop, len(rows) // _CHECKED_ROWS | 1)
    phrases = _describe_outliers(profile, rows, sample)
    if len(rows) >= _MIN_UNUSABLE_ROWS and rows.notices:
        phrases += _describe_unusable_columns(profile, rows, sample)
    if not phrases:
        return []
    if (n_hidden := len(phrases) - _MAX_COLUMNS_SHOWN) > 0:
        phrases[_MAX_COLUMNS_SHOWN:] = [f"and {n_hidden:,} more columns"]
    message = (
        f"These rows are far from the training rows: {'; '.join(phrases)}. Check the units and the "
        "spelling. If the rows are right, the model needs to be fitted on rows like them."
    )
    return [Notice(code="drift", message=message)]


def _run_tests(
    profile: TrainingProfile, rows: ParsedRows
) -> Iterator[tuple[int, DriftTests, Callable[[int], str]]]:
    """Yield each summary's column index, its tests, and a function that describes a test's rows."""

    def describe_range(kind: str, cuts: np.ndarray, test: int) -> str:
        if test == 2 * len(cuts):
            return "without a value"
        cut, relation = cuts[test // 2], "up to" if test % 2 else "below"
        if kind == "boolean":
            return "that are false"
        if kind == "date":
            return f"before {format_date(cut // _DAY_SECONDS * _DAY_SECONDS)}"
        cut = round_coarsely(cut, cuts[-2] - cuts[1])
        return f"with a {'length' if kind == 'text' else 'value'} {relation} {cut:.6g}"

    def describe_category(j: int, n_tests: int, test: int) -> str:
        transformer = rows.encoder.transformers[j]
        if not isinstance(transformer, CategoryTransformer):
            return "with certain words"
        if test == n_tests - 1:
            return "with a new category"
        if (text := transformer.get_label(test)) is None:
            return "with a rare category"
        return f"with {quote(text)}" if text else "without a value"

    schema = rows.encoder.input_schema
    for index, j in enumerate(profile.numbers.columns.tolist()):
        tests = profile.numbers.run_tests(index, get_numeric_values(rows.values[j]))
        is_boolean = schema[rows.encoder.columns[j]].format.value_type == "boolean"
        yield (
            j,
            tests,
            partial(
                describe_range,
                "boolean" if is_boolean else profile.kinds[j],
                profile.numbers.cuts[index],
            ),
        )
    for summary in profile.categories:
        tests = summary.run_tests(get_category_codes(rows.values[summary.column]))
        yield summary.column, tests, partial(describe_category, summary.column, len(tests.p_values))


def _describe_outliers(profile: TrainingProfile, rows: ParsedRows, sample: slice) -> list[str]:
    limits = profile.limits
    if not limits.columns:
        return []
    is_complete = sample.step == 1 and len(rows.values[0]) == len(rows)
    columns = [rows.values[j] if is_complete else rows.values[j][sample] for j in limits.columns]
    values = np.concatenate(columns).reshape(len(columns), -1)
    if not np.count_nonzero((values < limits.batch_low) | (values > limits.batch_high)):
        return []
    is_outlier, phrases = limits.find_outliers(values), []
    for index in np.flatnonzero(is_outlier.mean(axis=1) >= _MIN_OUTLIER_FRACTION):
        name = rows.encoder.columns[limits.columns[index]]
        summary = limits.summary_indices[index]
        low, high = (profile.numbers.get_quantile(level)[summary] for level in (0.05, 0.95))
        low, high = round_coarsely(low, high - low), round_coarsely(high, high - low)
        phrases.append(
            f"{quote(name)} holds {values[index, is_outlier[index].argmax()]:.6g}, where 90% of "
            f"the training rows had about {low:.6g} to {high:.6g}"
        )
    return phrases


def _describe_unusable_columns(
    profile: TrainingProfile, rows: ParsedRows, sample: slice
) -> list[str]:
    names, numbers, limits, phrases = rows.encoder.columns, profile.numbers, profile.limits, []
    for j, index in zip(limits.columns, limits.summary_indices, strict=True):
        was_filled = numbers.counts[index, -1] >= (1 - _MAX_TRAINING_FRACTION) * numbers.n_rows
        if was_filled and np.isnan(rows.values[j][sample]).mean() >= _MIN_UNUSABLE_FRACTION:
            phrases.append(f"{quote(names[j])} is mostly empty")
    for summary in profile.categories:
        is_closed = summary.n_singletons <= _MAX_TRAINING_FRACTION * summary.n_rows
        is_category = profile.kinds[summary.column] == "category"
        if is_category and is_closed and not summary.is_high_cardinality:
            codes = rows.values[summary.column][sample]
            if np.count_nonzero(codes < 0) >= _MIN_UNUSABLE_FRACTION * len(codes):
                phrases.append(f"{quote(names[summary.column])} has mostly new categories")
    return phrases
