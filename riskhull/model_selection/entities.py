"""Detection of columns that may identify entities with several rows, such as patients or shops.

It does not use the target.
"""

import re
from typing import NamedTuple

import numpy as np

from riskhull.model_selection.duplicates import find_first_occurrences
from riskhull.schema.identifiers import has_id_name, split_name_words
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column
from riskhull.tables.table import Table

_QUANTITY_NAME = re.compile(r"\b(as|per|of|by|since|with|n|num|total|avg|mean) ")
_ENTITY_NAME = re.compile(
    r"(^| )(patient|subject|subj|participant|respondent|person|individual|customer|cust|client|user"
    r"|member|account|household|employee|student|pupil|player|driver|speaker|donor|animal|device"
    r"|sensor|machine|engine|vehicle|session|specimen|firm|store|shop|hospital|school|pid|uid|mrn)"
    r"( ?(id|no|nr|num|number|code|key|name|ref))?$"
)
# These have a fixed set of values, so they are not entities even with an `id` suffix.
_CATEGORY_NAME = re.compile(
    r"(^| )(region|country|state|province|county|category|type|class|status|gender|sex|channel"
    r"|segment|department|grade|district|neighbou?rhood|"
    r"age|year|quarter|month|week|weekday|day|hour)( ?(id|code))?$"
)
_MIN_NAMED_ENTITIES, _MIN_UNNAMED_ENTITIES = 4, 20
_MIN_REPEATED_FRACTION, _MAX_UNNAMED_ENTITY_FRACTION = 0.1, 0.2
_SAMPLE_SIZE, _SMALL_ENTITY_ROWS = 2000, 30
# An attribute's maximum change within an entity, relative to its change between entities. The limit
# is lower for a numeric candidate, which may be a quantity that other columns correlate with.
_MAX_CHANGE_FOR_TEXT, _MAX_CHANGE_FOR_NUMBER = 0.45, 0.2
_MIN_STEPS = 10
_MAX_UNIFORM_DISTANCE = 0.2


class EntityCandidate(NamedTuple):
    column: Column
    may_be_measurement: bool
    """Whether only its effect on the target can show that these numbers are ids."""


def find_entity_columns(
    table: Table, schema: Schema, rng: np.random.Generator
) -> list[EntityCandidate]:
    """Return repeating columns: first those named like an id, then those that determine another."""
    named, unnamed = [], []
    sample = np.sort(rng.choice(table.n_rows, min(table.n_rows, _SAMPLE_SIZE), replace=False))
    for column in table.columns:
        words = split_name_words(column)
        is_named = has_entity_name(column)
        is_excluded = column.free_text or _CATEGORY_NAME.search(words)
        if is_excluded or not _is_discrete(column, schema, is_named):
            continue
        rows = _sample_entity_rows(column, sample)
        sizes = np.unique(column.values[rows], return_counts=True)[1]
        if sizes[sizes > 1].sum() < _MIN_REPEATED_FRACTION * max(len(rows), 1):
            continue
        is_number = schema[column.name].type == "number"
        max_size = _MAX_UNNAMED_ENTITY_FRACTION * len(rows)
        if is_named and len(sizes) >= _MIN_NAMED_ENTITIES:
            # A few small integers may be counts even under an id's name, such as `nO`.
            may_be_count = column.storage != "text" and len(sizes) < _MIN_UNNAMED_ENTITIES
            is_skewed = (is_number or may_be_count) and not _is_uniform(column, schema, rows)
            named.append(EntityCandidate(column, is_skewed))
        elif len(sizes) >= _MIN_UNNAMED_ENTITIES and sizes.max() <= max_size:
            changes = _compute_relative_changes(column, table, rng.permutation(rows))
            limit = _MAX_CHANGE_FOR_TEXT if column.storage == "text" else _MAX_CHANGE_FOR_NUMBER
            # Large groups are more likely regions, so they must determine two columns exactly.
            are_small = len(np.unique(column.values)) * _SMALL_ENTITY_ROWS >= table.n_rows
            if not ((changes <= limit).any() if are_small else np.count_nonzero(changes == 0) > 1):
                continue
            if not is_number:
                unnamed.append(EntityCandidate(column, False))
                continue
            # Numeric ids determine their attributes exactly, and are spread evenly.
            evidence = [(changes == 0).any(), _is_uniform(column, schema, rows)]
            if any(evidence):
                unnamed.append(EntityCandidate(column, not all(evidence)))
    return named + unnamed


def has_entity_name(column: Column) -> bool:
    """Whether the name is one such as `id` or `store_number`, unlike `months_as_member`."""
    words = split_name_words(column)
    return has_id_name(column) or bool(
        _ENTITY_NAME.search(words) and not _QUANTITY_NAME.search(words)
    )


def encode_entities(column: Column) -> np.ndarray:
    """Return the first row of each row's entity. A row with a missing value is its own entity."""
    codes = column.to_text().values
    return np.where(codes < 0, np.arange(len(codes)), find_first_occurrences(codes))


def _is_discrete(column: Column, schema: Schema, is_named: bool) -> bool:
    if column.storage == "text":
        is_nominal = schema[column.name].format.value_type in ("category", "integer")
        return is_nominal and len(column.categories) >= _MIN_NAMED_ENTITIES
    if column.storage == "number":
        # Arrays, and frames with missing values, store integers as floats.
        return not (column.values[: None if is_named else 100] % 1 > 0).any()
    return column.storage == "integer"


def _is_uniform(column: Column, schema: Schema, rows: np.ndarray) -> bool:
    """Whether the Kolmogorov distance to the uniform distribution on their range is small."""
    values = schema[column.name].format.parse(column).values[rows]
    values = np.sort(values[~np.isnan(values)])
    expected = np.linspace(values[0], values[-1], len(values))
    return bool(np.abs(values - expected).max() <= _MAX_UNIFORM_DISTANCE * np.ptp(values))


def _sample_entity_rows(column: Column, sample: np.ndarray) -> np.ndarray:
    """Return non-missing rows of `sample`, or whole entities if it would split small ones."""
    values = column.values
    if len(sample) < len(values) and len(np.unique(values[sample])) > len(sample) / 2:
        sample = np.flatnonzero(np.isin(values, values[sample[::10]]))
    return sample[values[sample] >= 0 if column.storage == "text" else ~np.isnan(values[sample])]


def _compute_relative_changes(column: Column, table: Table, rows: np.ndarray) -> np.ndarray:
    """Return the ratio of mean change within entities to mean change between them.

    There is one ratio for each other column that varies between the entities of `column`.
    """
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    is_within = np.diff(column.values[rows]) == 0
    others = [other for other in table.columns if other is not column and other.storage != "nested"]
    if not others or is_within.sum() < _MIN_STEPS:
        return np.empty(0)
    differences = np.diff(np.array([other.values[rows] for other in others], np.float64), axis=1)
    steps = np.nan_to_num(np.abs(differences), posinf=0)
    steps = np.where([[other.storage == "text"] for other in others], steps > 0, steps)
    within, between = steps[:, is_within], steps[:, ~is_within]
    varies = np.count_nonzero(between, axis=1) >= max(_MIN_STEPS, 0.2 * between.shape[1])
    # An alias or a rescaling of `column` is monotonic in it, and is no evidence of entities.
    signed = differences[:, ~is_within]
    n_reversals = np.minimum((signed > 0).sum(axis=1), (signed < 0).sum(axis=1))
    is_attribute = varies & (n_reversals >= _MIN_STEPS / 2)
    return within[is_attribute].mean(axis=1) / between[is_attribute].mean(axis=1)
