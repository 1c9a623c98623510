"""Detection of columns that identify rows or entities instead of describing them."""

import re

import numpy as np

from riskhull.parsing.normalization import split_words
from riskhull.tables.column import Column
from riskhull.tables.column_format import ColumnFormat

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|idx|rowid|rownames?|row_?num(ber)?)$|^id[\W_]|^(index|row|#|nr|no\.?)$)"
    r"|[a-z](Id|ID)$|^Unnamed: \d+$|^__index_level_\d+__$"
)
# Integers that repeat under such a name are a quantity, such as an index of prices.
_ROW_NUMBER_NAME = re.compile(r"index|row|#|nr|no\.?", re.I)
# pandas' names for an unnamed index, whose values repeat after a concatenation of frames.
_UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_MIN_ROWS = 10
_MIN_UNIQUE_FRACTION = 0.95
# A shorter consecutive sequence that starts above 1 may be years or ages.
_MIN_COUNTER_ROWS = 200


def has_id_name(column: Column) -> bool:
    """Whether the name is one such as `id`, `customerId` or `row_number`."""
    return _ID_NAME.search(column.name) is not None


def is_entity_number(column: Column, column_format: ColumnFormat) -> bool:
    """Whether the column holds nominal integers under a name such as `patient_id`."""
    is_number = column_format.value_type in ("integer", "number") and not column_format.unit
    if not (is_number and has_id_name(column)) or _ROW_NUMBER_NAME.fullmatch(column.name):
        return False
    values = column_format.parse(column).values if column.storage == "text" else column.values
    values = values[~np.isnan(values)]
    return bool((values == np.round(values)).all()) and len(np.unique(values)) > 2


def is_mostly_unique(text_column: Column) -> bool:
    """Whether nearly all non-missing values are distinct."""
    return len(text_column.categories) >= max(3, _MIN_UNIQUE_FRACTION * text_column.counts.sum())


def is_identifier(column: Column, column_format: ColumnFormat) -> bool:
    """Whether a column that is not free text holds unique codes, unique ids or a row counter."""
    n_rows, values, value_type = len(column), column.values, column_format.value_type
    if column.storage == "text":
        is_nominal = value_type == "category" or (value_type == "integer" and has_id_name(column))
        return is_nominal and is_mostly_unique(column)
    if value_type not in ("integer", "number") or n_rows < _MIN_ROWS:
        return False
    if has_id_name(column):
        is_integer = value_type == "integer" or bool((values == np.round(values)).all())
        if is_integer and _UNNAMED_INDEX.fullmatch(column.name):
            return True
        return is_integer and len(np.unique(values)) >= _MIN_UNIQUE_FRACTION * n_rows
    if value_type != "integer":
        return False
    start = float(values.min())
    is_counter = float(values.max()) - start == n_rows - 1 and len(np.unique(values)) == n_rows
    if not is_counter and column.source_rows is not None:
        # Rows were dropped, so a counter is the original row index plus a constant.
        offsets = values - column.source_rows
        start, is_counter = float(offsets[0]), bool((offsets == offsets[0]).all())
    return is_counter and (start in (0, 1) or n_rows >= _MIN_COUNTER_ROWS)


def split_name_words(column: Column) -> str:
    return split_words(column.name)
