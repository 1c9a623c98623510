"""The summary of the training rows that a model stores."""

from functools import cached_property
from typing import Self

import numpy as np

from riskhull.core.serialization import Serializable
from riskhull.inspection.background import Background
from riskhull.inspection.column_kinds import (
    CalendarFields,
    ColumnKind,
    get_column_kinds,
    is_time_counter,
)
from riskhull.inspection.fingerprints import Fingerprints
from riskhull.inspection.outlier_limits import OutlierLimits
from riskhull.inspection.summaries import (
    MAX_SUMMARY_ROWS,
    CategorySummary,
    NumericSummaries,
    get_category_codes,
    get_numeric_values,
)
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.schema.identifiers import has_id_name
from riskhull.tables.table import Table

_MAX_SAMPLED_VALUES, _MIN_SAMPLED_ROWS = 1_000_000, 2000
_MAX_CALENDAR_DATES, _MIN_GROUPS = 3, 5


class TrainingProfile(Serializable):
    """What explanations, drift tests and promotion need. Columns are indexed as in the encoder."""

    kinds: list[ColumnKind]
    background: Background
    numbers: NumericSummaries
    categories: list[CategorySummary]
    fingerprints: Fingerprints

    @classmethod
    def fit(
        cls,
        encoder: TableEncoder,
        table: Table,
        y: np.ndarray,
        *,
        groups: np.ndarray | None = None,
        group_column: str | None = None,
        time_column: str | None = None,
    ) -> Self:
        """`table` has all training rows, `y` their encoded targets, `groups` their group codes."""
        rows, names = encoder.parse(table), encoder.columns
        kinds = get_column_kinds(encoder)
        size = _MAX_SAMPLED_VALUES // max(len(names), 1)
        size = min(max(size, _MIN_SAMPLED_ROWS), MAX_SUMMARY_ROWS, len(rows))
        sample_indices = np.random.default_rng(0).choice(len(rows), size, replace=False)
        sample = rows.take(sample_indices)
        is_id = [
            name == group_column or (kind == "category" and has_id_name(table.column(name)))
            for name, kind in zip(names, kinds, strict=True)
        ]
        dates = [j for j, kind in enumerate(kinds) if kind == "date"]
        calendars = [CalendarFields(sample.values[j]) for j in dates[:_MAX_CALENDAR_DATES]]
        groupings = [sample.values[j] for j in range(len(names)) if is_id[j]]
        if groups is not None:
            groupings.append(groups[sample_indices])
        time_index = names.index(time_column) if time_column in names else next(iter(dates), None)
        time_order = None
        if time_index is not None:
            times = sample.values[time_index]
            time_order = np.argsort(times)[: np.sum(~np.isnan(times))]
            # About sqrt(n) blocks of rows that are consecutive in time.
            groupings.append(np.argsort(np.argsort(times, kind="stable")) // int(np.sqrt(size)))

        def is_calendar_field(j: int) -> bool:
            column = sample.values[j]
            return kinds[j] != "text" and any(c.determine_column(column) for c in calendars)

        def increases_with_time(j: int) -> bool:
            if kinds[j] != "number" or j == time_index:
                return kinds[j] != "text"
            column = (rows if time_order is None else sample).values[j]
            return is_time_counter(names[j], column, time_order)

        numeric = [j for j, kind in enumerate(kinds) if kind != "category" and not is_id[j]]
        values = np.array([get_numeric_values(sample.values[j]) for j in numeric], np.float64)
        values = values.reshape(len(numeric), size)
        numbers = NumericSummaries.fit(
            values,
            columns=np.array(numeric, dtype=np.int32),
            design_effects=_compute_design_effects(values, groupings),
            is_time_counter=np.array([increases_with_time(j) for j in numeric], dtype=bool),
            is_calendar_field=np.array([is_calendar_field(j) for j in numeric], dtype=bool),
        )
        categories = []
        for j, kind in enumerate(kinds):
            is_categorical = kind in ("category", "text")
            if is_categorical and not (is_id[j] or j == time_index or is_calendar_field(j)):
                codes = get_category_codes(sample.values[j])
                (design_effect,) = _compute_design_effects(codes[None], groupings)
                categories.append(CategorySummary.fit(j, codes, float(design_effect)))
        return cls(
            kinds=kinds,
            background=Background.fit(sample, kinds),
            numbers=numbers,
            categories=categories,
            fingerprints=Fingerprints.fit(rows.values, y, sample_indices, kinds, is_id),
        )

    @cached_property
    def limits(self) -> OutlierLimits:
        return OutlierLimits.from_summaries(self.numbers, self.kinds)


def _compute_design_effects(values: np.ndarray, groupings: list[np.ndarray]) -> np.ndarray:
    """For each of `values` (d, n), the largest variance inflation of its ranks by a grouping."""
    effects = np.ones(len(values))
    if not groupings or not len(values):
        return effects
    ranks = np.empty(values.shape)
    for out, ordered, column in zip(ranks, np.sort(values, axis=1), values, strict=True):
        out[:] = ordered.searchsorted(column, "left") + ordered.searchsorted(column, "right")
    ranks -= ranks.mean(axis=1, keepdims=True)
    iid_squares = np.maximum(np.square(ranks).sum(axis=1), 1e-9)
    for grouping in groupings:
        grouping = grouping[: values.shape[1]]
        _, codes, sizes = np.unique(grouping, return_inverse=True, return_counts=True)
        if len(sizes) >= _MIN_GROUPS:
            squares = np.array([np.square(np.bincount(codes, column)).sum() for column in ranks])
            ratios = squares / iid_squares / (1 - np.square(sizes / len(codes)).sum())
            # A ratio within the sampling error of 1 would only reduce the power of the tests.
            is_significant = ratios > 1 + np.sqrt(8 / len(sizes))
            effects = np.maximum(effects, np.where(is_significant, ratios, 1))
    return effects
