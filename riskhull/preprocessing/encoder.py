"""The map from a table to features. It is fitted without the target and stored in the model."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Annotated, get_args

import numpy as np
from pydantic import Field
from scipy.sparse import hstack

from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.core.serialization import Serializable
from riskhull.preprocessing.base import ColumnTransformer, Feature, OutputBuffer, TransformerOptions
from riskhull.preprocessing.category import CategoryTransformer, LookupTransformer
from riskhull.preprocessing.features import Features, make_empty_ngrams
from riskhull.preprocessing.notices import NoticeDetails, make_notices
from riskhull.preprocessing.number_columns import NumberColumns
from riskhull.preprocessing.numeric import DateTransformer, NumberTransformer, TimeTransformer
from riskhull.preprocessing.text import TextTransformer
from riskhull.schema.identifiers import has_id_name
from riskhull.schema.schema import ColumnSchema, Schema, infer_schema
from riskhull.tables.column import Column, format_list, quote
from riskhull.tables.column_format import ColumnFormat
from riskhull.tables.inference import infer_numeric_format
from riskhull.tables.table import Table

AnyTransformer = (
    NumberTransformer
    | DateTransformer
    | TimeTransformer
    | CategoryTransformer
    | TextTransformer
    | LookupTransformer
)
"""A new transformer must be listed here. The first that supports a column encodes it."""

# A category or text column gets up to _MAX_COLUMN_WIDTH features, and fewer if all such columns
# together would exceed _MAX_TOTAL_WIDTH features or _MAX_TOTAL_VALUES matrix entries.
_MAX_COLUMN_WIDTH, _MAX_TOTAL_WIDTH, _MAX_TOTAL_VALUES = 64, 2048, 100_000_000
# Beyond this many standard deviations, squared distances overflow float32.
_MAX_STANDARDIZED_VALUE = 1e15


class TableEncoder(Serializable):
    """The schema of the training table, and a transformer for each informative column."""

    input_schema: Schema
    transformers: list[Annotated[AnyTransformer, Field(discriminator="kind")]]
    notices: list[Notice]
    n_rows: int
    """The number of fitted rows, or 0 if unknown."""

    @classmethod
    def fit(cls, table: Table, schema: Schema | None = None, *, standardize: bool) -> TableEncoder:
        """Fit on `table`, which may be a subset of the rows and columns of `schema`'s table.

        The schema is inferred if none is given. `standardize` gives numbers unit variance.
        """
        schema = schema or infer_schema(table)
        selected, max_width = _select_transformers(table, schema)
        options = TransformerOptions(standardize, max_width)
        details: NoticeDetails = defaultdict(list)
        transformers = []
        for column, transformer_type in zip(table.columns, selected, strict=True):
            column_schema = schema[column.name]
            # A counter that is the only column is the x of a curve.
            is_axis = selected == [NumberTransformer] and not has_id_name(column)
            if column_schema.role == "identifier" and not is_axis:
                reason = "an id or a row index"
            elif transformer_type is None:
                reason = "empty"
            elif fitted := transformer_type.fit(column, column_schema.format, options, details):
                transformers.append(fitted)
                continue
            else:
                reason = "constant"
            details["column_dropped"].append(f"{quote(column.name)} ({reason})")
        notices = make_notices(details)
        return cls(
            input_schema=schema, transformers=transformers, notices=notices, n_rows=table.n_rows
        )

    @classmethod
    def from_numeric_columns(cls, table: Table) -> TableEncoder:
        """Create an encoder that passes every column through as one unscaled number."""
        columns = [
            ColumnSchema(name=column.name, type="number", format=infer_numeric_format(column))
            for column in table.columns
        ]
        transformers = [
            NumberTransformer(
                column=name,
                features=[Feature(name=name, column=name)],
                fill_value=0.0,
                has_missing_indicator=False,
            )
            for name in table.names
        ]
        schema = Schema(columns=columns)
        return cls(input_schema=schema, transformers=transformers, notices=[], n_rows=table.n_rows)

    @staticmethod
    def estimate_feature_count(table: Table, schema: Schema) -> int:
        """Estimate the number of dense features without fitting."""
        selected, max_width = _select_transformers(table, schema)
        pairs = zip(table.columns, selected, strict=True)
        return sum(each.estimate_width(column, max_width) for column, each in pairs if each)

    @cached_property
    def features(self) -> list[Feature]:
        """Describes each column of `Features.dense`."""
        features = [feature for each in self.transformers for feature in each.features]
        return features or [Feature(name="(no usable column)", column="", binary=True)]

    @cached_property
    def columns(self) -> list[str]:
        """The columns that prediction requires."""
        return [each.column for each in self.transformers]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Each column's slice of `Features.dense`."""
        return _compute_spans({each.column: len(each.features) for each in self.transformers})

    @cached_property
    def category_columns(self) -> list[str]:
        """The names of the columns of `Features.category_codes`."""
        return [each.column for each in self.transformers if each.has_categories]

    @cached_property
    def ngram_spans(self) -> dict[str, slice]:
        """Each text column's slice of `Features.ngrams`."""
        return _compute_spans({each.column: each.n_ngrams for each in self.transformers})

    @cached_property
    def embedding_spans(self) -> dict[str, slice]:
        """Each embedded text column's slice of `Features.embeddings`."""
        return _compute_spans({t.column: t.n_embedding_dimensions for t in self.transformers})

    @cached_property
    def _formats(self) -> list[ColumnFormat]:
        return [self.input_schema[name].format for name in self.columns]

    @cached_property
    def _numbers(self) -> NumberColumns:
        return NumberColumns(self.transformers, self.spans)

    @cached_property
    def scaling(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each feature's offset, scale and clipping limit."""
        offsets, scales = np.array([(f.offset, f.scale) for f in self.features]).T.copy()
        is_unscaled = (offsets == 0) & (scales == 1)
        return offsets, scales, np.where(is_unscaled, np.inf, _MAX_STANDARDIZED_VALUE)

    def drop_column(self, name: str) -> TableEncoder:
        """Return a copy without the transformer of one column."""
        return TableEncoder(
            input_schema=self.input_schema,
            transformers=[each for each in self.transformers if each.column != name],
            notices=self.notices,
            n_rows=self.n_rows,
        )

    def drop_embeddings(self) -> TableEncoder:
        """Return a copy without the pretrained vectors, which take megabytes in a model file."""
        transformers = [
            each.model_copy(update={"embeddings": None}) if each.n_embedding_dimensions else each
            for each in self.transformers
        ]
        fields = {name: getattr(self, name) for name in TableEncoder.model_fields}
        return TableEncoder(**fields | {"transformers": transformers})

    def transform(self, table: Table) -> tuple[Features, list[Notice]]:
        """Return the features of new rows, and notices about their file and values."""
        parsed = self.parse(table)
        return parsed.transform(), parsed.notices

    def parse(self, table: Table) -> ParsedRows:
        """Match the columns by name, and parse their values under the stored schema."""
        details: NoticeDetails = defaultdict(list)
        columns = self._match_columns(table)
        values = [column.values for column in columns]
        for j in self._numbers.find_columns_to_parse(columns, self._formats, table.n_rows):
            values[j] = self.transformers[j].parse(columns[j], self._formats[j], details)
        return ParsedRows(self, values, range(table.n_rows), table.notices + make_notices(details))

    def parse_training(self, table: Table) -> ParsedRows:
        """Parse the fitted rows, so that each is encoded as if it had been left out.

        If only some of the table's rows were fitted, all are encoded as at prediction.
        """
        return replace(self.parse(table), is_training=table.n_rows == self.n_rows)

    def transform_parsed(self, parsed: ParsedRows) -> Features:
        n_rows, block = len(parsed), slice(parsed.rows.start, parsed.rows.stop)
        X = np.zeros((n_rows, len(self.features)))
        output = OutputBuffer(X, [], [], parsed.is_training)
        for j in self._numbers.write_features(parsed.values, parsed.rows, X):
            output.dense = X[:, self.spans[self.columns[j]]]
            self.transformers[j].transform(parsed.values[j][block], output)
        offsets, scales, limits = self.scaling
        X -= offsets
        with np.errstate(over="ignore"):
            X /= scales
        X.clip(-limits, limits, out=X)
        codes = np.array(output.category_codes, dtype=np.int32)
        codes = codes.reshape(len(output.category_codes), n_rows).T
        ngrams = output.ngrams or [make_empty_ngrams(n_rows)]
        features = Features(X, codes, hstack(ngrams, format="csr") if ngrams[1:] else ngrams[0])
        if output.embeddings:
            return replace(features, embeddings=np.hstack(output.embeddings))
        return features

    def _match_columns(self, table: Table) -> list[Column]:
        matched, missing_names = [], []
        for name in self.columns:
            column = table.find(name)
            if column is None or (column.name != name and column.name in self.columns):
                missing_names.append(name)
            else:
                column.require_single_values()
                matched.append(column)
        if missing_names:
            raise InputError(
                f"The model needs the column(s) {format_list(missing_names)}, but the rows have "
                f"{format_list(table.names) or 'none'}. Add them; their values may be empty.",
                field="X",
            )
        return matched


@dataclass(frozen=True)
class ParsedRows:
    """Rows with one value per column. Their features can be 64 times larger, so use blocks."""

    encoder: TableEncoder
    values: list[np.ndarray]
    """For each of `TableEncoder.columns`, a vector of numbers, category codes or texts."""
    rows: range
    """The part of each vector that belongs to this block."""
    notices: list[Notice]
    is_training: bool = False
    forecast_inputs: np.ndarray | None = None
    """For a model that forecasts, the output of its own parser, laid out like `values`."""

    def __len__(self) -> int:
        return len(self.rows)

    def split_blocks(self, size: int) -> list[ParsedRows]:
        """Return at least one block, even if there are no rows."""
        starts = range(0, max(len(self), 1), size)
        return [replace(self, rows=self.rows[start : start + size]) for start in starts]

    def take(self, rows: np.ndarray) -> ParsedRows:
        indices = self.rows.start + rows
        inputs = None if self.forecast_inputs is None else self.forecast_inputs[indices]
        values = [each[indices] for each in self.values]
        return replace(self, values=values, rows=range(len(rows)), forecast_inputs=inputs)

    def get_forecast_inputs(self) -> np.ndarray:
        assert self.forecast_inputs is not None
        return self.forecast_inputs[self.rows.start : self.rows.stop]

    def with_encoder(self, encoder: TableEncoder) -> ParsedRows:
        """Return the same rows for an encoder from `TableEncoder.drop_column`."""
        by_column = dict(zip(self.encoder.columns, self.values, strict=True))
        return replace(self, encoder=encoder, values=[by_column[name] for name in encoder.columns])

    def transform(self) -> Features:
        return self.encoder.transform_parsed(self)


def _select_transformers(
    table: Table, schema: Schema
) -> tuple[list[type[ColumnTransformer] | None], int]:
    """Return each column's transformer class (None if it is empty), and their `max_width`."""
    selected, candidates = [], get_args(AnyTransformer)
    for column in table.columns:
        column.require_single_values()
        selected.append(next((c for c in candidates if c.supports(schema[column.name])), None))
    total_width = min(_MAX_TOTAL_WIDTH, _MAX_TOTAL_VALUES // max(table.n_rows, 1))
    n_variable = sum(each.has_variable_width for each in selected if each)
    return selected, min(max(total_width // max(n_variable, 1), 2), _MAX_COLUMN_WIDTH)


def _compute_spans(widths: dict[str, int]) -> dict[str, slice]:
    ends = zip(widths.items(), accumulate(widths.values()), strict=True)
    return {name: slice(end - width, end) for (name, width), end in ends if width}
