"""The holdout: rows that are excluded from all fitting, to certify the served model."""

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.options import JobOptions
from riskhull.core.result import Notice
from riskhull.model_selection.preparation import MIN_ROWS, PreparedTable
from riskhull.model_selection.scenarios import Scenario
from riskhull.model_selection.splitters import HOLDOUT_STREAM, Split, Splitter
from riskhull.tables.column import format_list, quote

_MIN_GROUPS = 100


def select_holdout(
    prepared: PreparedTable, scenarios: list[Scenario], options: JobOptions
) -> Split | None:
    """Return the split that `holdout_column` or `holdout` requests, or the default one."""
    if prepared.is_holdout is not None:
        split = Split(np.flatnonzero(~prepared.is_holdout), np.flatnonzero(prepared.is_holdout))
        subject, field = f"`holdout_column` {quote(options.holdout_column)}", "holdout_column"
        if not len(split.validation):
            raise InputError(f"{subject} marks no row that has a target as true.", field=field)
        if reason := _find_split_error(split, [scenarios[0].splitter]):
            raise InputError(f"{subject} {reason}. Mark fewer rows as true.", field=field)
        return split
    # By default, every row is validated in the fold that the user gave it.
    holdout = options.holdout if prepared.folds is None else options.holdout or 0
    return split_holdout(get_holdout_splitters(prepared, scenarios), holdout)


def get_holdout_splitters(prepared: PreparedTable, scenarios: list[Scenario]) -> list[Splitter]:
    """Return each scenario's splitter. The user's own folds do not apply to the holdout."""
    return [s.splitter for s in scenarios] if prepared.folds is None else [prepared.splitter]


def split_holdout(splitters: list[Splitter], holdout: float | None) -> Split | None:
    """Split with the last, strictest splitter. `holdout` is the option's value."""
    splitter = splitters[-1]
    if holdout is None:
        # Detected groups may recur in new rows, so they are held out only if most are tiny.
        min_groups = splitter.n_rows / 2 if len(splitters) > 1 else _MIN_GROUPS
        return splitter.make_default_holdout(min_groups)
    if not holdout:
        return None
    split = splitter.make_holdout_split(max(round(holdout * splitter.n_rows), 1), HOLDOUT_STREAM)
    if reason := _find_split_error(split, splitters):
        message = f"`holdout` of {holdout:g} {reason}. Use a smaller value."
        raise InputError(message, field="holdout")
    return split


def _find_split_error(split: Split, splitters: list[Splitter]) -> str | None:
    if len(split.train) < MIN_ROWS:
        remaining = "one row" if len(split.train) == 1 else f"{len(split.train)} rows"
        return f"leaves only {remaining} to train on, but at least {MIN_ROWS} are required"
    if not all(each.take(split.train).can_split for each in splitters):
        return "leaves too few groups or timestamps to validate on"
    return None


def report_missing_classes(training: PreparedTable) -> list[Notice]:
    """Report the classes whose rows are all in the holdout."""
    classes = training.target.classes
    if not classes or (counts := np.bincount(training.y, minlength=len(classes))).all():
        return []
    missing = training.target.decode(np.flatnonzero(counts == 0))
    message = (
        f"All rows of {format_list(missing)} are in the holdout, so the model was not trained on "
        "them. Add rows, or set `holdout` to 0."
    )
    return [Notice(code="class_sealed", message=message)]
