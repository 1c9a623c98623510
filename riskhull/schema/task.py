"""Inference of the task from the target, and validation of the target for that task."""

import re
from collections.abc import Iterator

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.limits import MAX_CLASSES
from riskhull.core.options import Task
from riskhull.core.result import Notice
from riskhull.parsing.normalization import find_similar_spellings, split_words
from riskhull.schema.target import MAX_INTEGER_CLASSES, Target
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.column_format import TIME_TYPES
from riskhull.tables.inference import infer_type, parse_numbers

_MIN_CLASS_ROWS = 5
_MAX_EXAMPLES = 8
# Neighboring frequencies of a count may break its shape by this many standard deviations.
_MAX_DEVIATIONS = 3
_MAX_TAIL_RATIO, _MAX_SLOPE_RATIO = 0.1, 0.6
_MAX_RATING = 10
# A count is unlikely to end where its tail predicts this many rows of the next value.
_MAX_EXPECTED_NEXT_ROWS = 6
_LABEL_NAME = re.compile(r"\b(class|label|category|type|kind|code|status|cluster|segment|id)$")


def infer_task(
    y: Column,
    requested: Task | None,
    method: str,
    supported: tuple[Task, ...],
    notices: list[Notice],
    *,
    prefer_regression: bool = False,
    prefer_classification: bool = False,
) -> Task:
    """Return the `requested` task, or else the `supported` one that suits `y`.

    A few distinct integers are quantities with `prefer_regression`, and class labels with
    `prefer_classification`. Otherwise they are labels unless they look like counts.
    """
    if requested is not None:
        if requested not in supported:
            raise InputError(
                f"`{method}` does {' and '.join(supported)} only, not {requested}. "
                "Change `task`, or use the method `auto`.",
                field="task",
            )
        return requested
    name = quote(y.name)
    if y.storage == "date":
        raise InputError(f"The target {name} holds dates. Give a number of days.", field="y")
    value_type, distinct = infer_type(y), np.unique(y.values)
    n_distinct, max_labels = len(distinct), min(MAX_INTEGER_CLASSES, len(y) / 2)
    is_seconds = value_type in TIME_TYPES and n_distinct > max_labels
    is_numeric = y.storage != "text" or value_type in ("number", "integer") or is_seconds
    has_few_values = n_distinct <= max(2, max_labels)
    is_integer = y.storage == "text" or bool((distinct == np.round(distinct)).all())
    if y.storage == "text" and is_numeric and not has_few_values:
        is_integer = not (parse_numbers(y).values % 1 > 0).any()
        has_few_values = is_integer and n_distinct <= MAX_INTEGER_CLASSES and not is_seconds
    has_integer_labels = is_integer and has_few_values and not prefer_regression
    may_be_counts = not (prefer_classification or _LABEL_NAME.search(split_words(y.name)))
    if has_integer_labels and is_numeric and may_be_counts and "regression" in supported:
        has_integer_labels = not _are_counts(parse_numbers(y).values)
    has_labels = not is_numeric or y.categorical or n_distinct <= 2 or has_integer_labels
    task: Task = "classification" if has_labels else "regression"
    has_repeats = n_distinct <= max(MAX_INTEGER_CLASSES, len(y) / 2)
    if task not in supported:
        if not (is_numeric if has_labels else is_integer and has_repeats):
            reason = "holds labels" if has_labels else "is continuous (Unknown label type)"
            raise InputError(
                f"`{method}` does {supported[0]} only, but the target {name} {reason}. "
                "Use the method `auto`, which does both tasks.",
                field="task",
            )
        task = supported[0]
    elif has_labels and not has_repeats:
        raise InputError(
            f"The target {name} has {n_distinct:,} distinct labels in {len(y):,} rows, like an "
            f"id; the limit is {MAX_CLASSES:,} classes. Check the target, or set `task`.",
            field="y",
        )
    if is_numeric and n_distinct > 2 and (is_integer or has_few_values):
        other = "regression" if task == "classification" else "classification"
        remedy = f"Set `task` to `{other}`" if other in supported else f"For {other}, use `auto`"
        message = (
            f"The target {name} has {n_distinct:,} distinct numbers, and the task was inferred "
            f"to be {task}. {remedy} to override that."
        )
        notices.append(Notice(code="task_inferred", message=message))
    return task


def _are_counts(values: np.ndarray) -> bool:
    """Whether the integers start at 0 or 1 and their frequencies fall gradually into a thin tail.

    Digit labels are about equally frequent, ratings end at 10 or peak near their top, and class
    codes in order of frequency stop before their frequencies reach 0.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(distinct) < 3 or distinct[1] != distinct[0] + 1:
        return False
    if distinct[0] != 0 and (distinct[0] != 1 or distinct[-1] <= _MAX_RATING):
        return False
    mode = int(counts.argmax())
    is_thin = counts <= _MAX_TAIL_RATIO * counts[mode]
    if not is_thin[-1] or 2 * mode >= len(counts):
        return False
    if counts[-1] * min(counts[-1] / counts[-2], 1) > _MAX_EXPECTED_NEXT_ROWS:
        return False
    # The tail may rise again, at round numbers.
    rises = np.where(is_thin[1:], 0, np.diff(counts) / np.sqrt(counts[1:] + counts[:-1]))
    is_unimodal = (rises[:mode] > -_MAX_DEVIATIONS).all() and (rises[mode:] < _MAX_DEVIATIONS).all()
    # Balanced classes and a rare one have no slope between them.
    last_common = mode + int(is_thin[mode:].argmax()) - 1
    is_gradual = last_common == 0 or counts[last_common] <= _MAX_SLOPE_RATIO * counts[mode]
    return bool(is_unimodal and is_gradual)


def fit_target(y: Column, task: Task, notices: list[Notice]) -> tuple[Target, np.ndarray]:
    """Validate `y` for `task`, and return the fitted target and the encoded values."""
    if task == "classification":
        _check_labels(y)
    target = Target.fit(y, task)
    encoded = target.encode(y)
    if encoded.min() == encoded.max():
        noun = "class" if task == "classification" else "value"
        raise InputError(
            f"The target {quote(y.name)} has only one {noun} in the training rows "
            f"({y.describe_cell(0)}). Add rows with another {noun}.",
            field="y",
        )
    messages = _describe_classes(target, encoded) if target.classes else _describe_units(target, y)
    notices += [Notice(code=code, message=message) for code, message in messages]
    return target, encoded


def _check_labels(y: Column) -> None:
    name, n_classes = quote(y.name), len(np.unique(y.values))
    if y.storage == "number":
        if len(invalid_rows := parse_numbers(y).invalid_rows):
            raise InputError(
                f"The target {name} holds {y.describe_cell(invalid_rows[0])}. Correct that value "
                "or leave it empty.",
                field="y",
            )
        if n_classes > max(MAX_INTEGER_CLASSES, len(y) / 2) and (y.values % 1).any():
            raise InputError(
                f"The target {name} is continuous, with {n_classes:,} distinct numbers in "
                f"{len(y):,} rows. Set `task` to `regression`.",
                field="y",
            )
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Merge rare classes or, for a quantity, set `task` to `regression`.",
            field="y",
        )


def _describe_classes(target: Target, encoded: np.ndarray) -> Iterator[tuple[str, str]]:
    """Yield the code and message of each notice about a classification target."""
    if target.spellings:
        examples = _format_pairs(list(target.spellings.items()), "as")
        yield "spellings_merged", f"Different spellings of one label were merged: {examples}."
    if similar := find_similar_spellings(each for each in target.classes if isinstance(each, str)):
        message = (
            "Labels that differ only in letter case or spacing were kept as separate classes: "
            f"{_format_pairs(similar, 'and')}. If they are one class, spell them identically."
        )
        yield "similar_labels", message
    if rare := target.decode(np.flatnonzero(np.bincount(encoded) < _MIN_CLASS_ROWS)):
        message = (
            f"These classes have fewer than {_MIN_CLASS_ROWS} rows, too few to fit or validate "
            f"reliably: {format_list(rare)}. Add rows or merge them into other classes."
        )
        yield "rare_class", message


def _describe_units(target: Target, y: Column) -> Iterator[tuple[str, str]]:
    """Yield the code and message of each notice about a regression target."""
    if target.format.value_type in TIME_TYPES:
        yield "cells_reread", f"The target {quote(y.name)} is parsed and predicted as seconds."
    elif conversion := target.format.parse(y).conversion:
        yield "cells_reread", f"Some targets were converted, such as {conversion}."


def _format_pairs(pairs: list[tuple[str, str]], conjunction: str) -> str:
    return "; ".join(f"{quote(a)} {conjunction} {quote(b)}" for a, b in pairs[:_MAX_EXAMPLES])
