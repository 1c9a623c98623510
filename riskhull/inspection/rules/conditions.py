"""Formats the region of a partition cell as conditions on the input columns."""

import re
from datetime import timedelta
from itertools import groupby

import numpy as np

from riskhull.inspection.rules.quantities import Quantity, find_quantities, get_feature_suffix
from riskhull.parsing.dates import format_date
from riskhull.parsing.numbers import format_number
from riskhull.predictors.dyadic import N_CODES, Axis, CategoryAxis, NumericAxis
from riskhull.preprocessing.category import CategoryTransformer
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.text import TextTransformer
from riskhull.tables.table import Table

# A longer list of categories is replaced by its negated complement, if that is shorter.
_MAX_LISTED_CATEGORIES = 3
# A category that matches is quoted, because it could be read as part of the condition.
_RESERVED_WORDS = re.compile(r",| or |^not |^missing$")
_PERIODS = {"in_month": "month", "in_year": "year"}


class AxisFormatter:
    """Formats conditions on one axis. `X` holds the dense features of the training `table`."""

    def __init__(
        self, axis: Axis, quantity: Quantity, encoder: TableEncoder, X: np.ndarray, table: Table
    ) -> None:
        feature, kind = encoder.features[axis.feature], quantity.kind
        self.axis, self.quantity, self.column = axis, quantity, feature.column
        span = encoder.spans[self.column]
        transformer = encoder.transformers[encoder.columns.index(self.column)]
        self.is_time_of_day = kind == "hour" or encoder.input_schema[self.column].type == "time"
        inner = transformer.category if isinstance(transformer, TextTransformer) else transformer
        self.category_transformer = inner if isinstance(inner, CategoryTransformer) else None

        self.subject = feature.name if kind == "number" else self.column
        if kind == "hour":
            self.subject = f"the time of {self.column}"
        elif kind in _PERIODS:
            self.subject = f"the place of {self.column} in its {_PERIODS[kind]}"

        # The labels of "no indicator" and of each indicator, or of the values 0 and 1.
        # "" stands for a missing value, and None for all other categories.
        self.labels: list[str | None] = []
        self.has_rare_categories = False
        if kind == "category" and (categorical := self.category_transformer):
            texts, n_common = categorical.categories.texts, categorical.n_common
            self.labels = [*texts] if len(categorical.features) == 1 else [None, *texts[:n_common]]
            self.has_rare_categories = n_common < len(categorical.counts)
        elif quantity.n_indicators:
            self.labels = [None, *map(get_feature_suffix, encoder.features[quantity.span])]
        elif feature.binary and kind == "number":
            self.labels = [_find_binary_label(table, self.column, X[:, span], v) for v in (0, 1)]

        # The code of an imputed value, if the training data had missing values.
        self.missing_code: int | None = None
        last_feature = X[:, span.stop - 1]
        if encoder.features[span.stop - 1].role == "missing_indicator" and last_feature.any():
            self.missing_code = int(axis.encode(X[last_feature.argmax(), None])[0])

    def format_condition(self, code_mask: np.ndarray) -> str | None:
        """Return None if `code_mask` excludes nothing."""
        if isinstance(self.axis, CategoryAxis):
            return self._format_categories(code_mask[np.r_[0, self.axis.category_codes]])
        if self.labels:
            return self._format_categories(code_mask[[0, -1]])
        first, last = np.flatnonzero(code_mask)[[0, -1]]
        low = self._format_cut(self.axis, first) if first else None
        high = self._format_cut(self.axis, last + 1) if last + 1 < N_CODES else None
        if not low and not high:
            return None
        if self.quantity.kind == "date" or self.is_time_of_day:
            bounds = [low and f"{low} or later", high and f"before {high}"]
            return f"{self.subject} is {' and '.join(filter(None, bounds))}"
        if self.quantity.kind == "rank":
            bounds = [low and f"at or after {low}", high and f"before {high}"]
            return f"{self.subject} sorts {' and '.join(filter(None, bounds))}"
        if low and high:
            return f"{low} <= {self.subject} < {high}"
        return f"{self.subject} >= {low}" if low else f"{self.subject} < {high}"

    def _format_cut(self, axis: NumericAxis, code: int) -> str:
        cut = float(axis.cuts[code - 1])
        if self.category_transformer and self.quantity.kind == "rank":
            return repr(self.category_transformer.get_category_at_rank(cut))
        if self.quantity.kind == "date":
            return format_date(cut)
        if self.quantity.is_time:
            duration = str(timedelta(seconds=abs(cut)))
            return duration.zfill(8) if self.is_time_of_day else "-" * (cut < 0) + duration
        return format_number(cut) + "%" * (self.quantity.kind in _PERIODS)

    def _format_categories(self, label_mask: np.ndarray) -> str | None:
        if label_mask.all():
            return None
        pairs = [pair for pair in zip(self.labels, label_mask, strict=True) if pair[0] is not None]
        included = [label for label, is_included in pairs if is_included]
        excluded = [label for label, is_included in pairs if not is_included]
        is_long = len(included) > max(len(excluded), _MAX_LISTED_CATEGORIES)
        # "is not" also matches unseen categories, so the cell must contain those.
        if self.labels[0] is None and label_mask[0]:
            is_negated = self.has_rare_categories or is_long or not excluded
        else:
            is_negated = is_long and self.quantity.kind != "category"
        if not (listed := excluded if is_negated else included):
            return None
        verb = "is" + " not" * is_negated + " in" * (self.quantity.kind == "month")
        *leading, last = map(_format_label, listed)
        return f"{self.subject} {verb} {', '.join(leading)}{' or ' * bool(leading)}{last}"


def build_axis_formatters(
    axes: list[Axis], encoder: TableEncoder, X: np.ndarray, table: Table
) -> list[AxisFormatter]:
    quantities = {q.first_feature: q for q in find_quantities(encoder.features)}
    return [AxisFormatter(axis, quantities[axis.feature], encoder, X, table) for axis in axes]


def format_conditions(formatters: list[AxisFormatter], region: np.ndarray) -> list[str]:
    """Return the conditions that define a cell. `region` is its code mask on each axis."""
    conditions = []
    pairs = sorted(zip(formatters, region, strict=True), key=lambda pair: pair[0].axis.feature)
    for column, group in groupby(pairs, lambda pair: pair[0].column):
        masks = dict(group)
        if any(f.quantity.kind == "missing" and not mask[0] for f, mask in masks.items()):
            conditions.append(f"{column} is missing")
            continue
        texts = [
            text
            for formatter, mask in masks.items()
            if formatter.quantity.kind != "missing" and (text := formatter.format_condition(mask))
        ]
        if all(formatter.missing_code is None for formatter in masks):
            conditions += texts
        elif all(mask[formatter.missing_code] for formatter, mask in masks.items()):
            conditions += [f"{text}, or {column} is missing" for text in texts]
        else:
            conditions += texts or [f"{column} is not missing"]
    return conditions


def _find_binary_label(table: Table, name: str, features: np.ndarray, value: int) -> str:
    """Return the source text, such as `yes`, of the value 0 or 1 of a binary column."""
    rows = np.flatnonzero((features[:, 0] == value) & ~features[:, 1:].any(axis=1))
    column = table.find(name)
    texts = column.take(rows[:1]).to_text().categories if column is not None else ()
    return texts[0] if texts else str(value)


def _format_label(label: str | None) -> str:
    if not label:
        return "missing"
    return repr(label) if _RESERVED_WORDS.search(label) else label
