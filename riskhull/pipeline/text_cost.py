"""The memory and time that text columns add to a fit, estimated without tokenizing them."""

from dataclasses import dataclass
from typing import Self

from riskhull.core.limits import MB
from riskhull.learners.sparse_linear import MAX_GRAM_ROWS, MAX_NGRAM_EFFECTS
from riskhull.preprocessing.text import Tokenizer
from riskhull.schema.schema import Schema
from riskhull.tables.table import Table

# A weight is in the features, the design matrix and one temporary copy. An effect is solved for
# three penalties, and converted to float16.
_WEIGHT_BYTES, _EFFECT_BYTES, _TEXT_BYTES, _FIXED_BYTES = 22, 24, 1200, 60 * MB
_WEIGHTS_PER_DISTINCT_NGRAM = 8
_WEIGHT_SECONDS, _CHARACTER_SECONDS, _TEXT_SECONDS, _COLUMN_SECONDS = 3.5e-7, 2e-7, 2e-5, 0.05


@dataclass(frozen=True)
class TextCost:
    mean_lengths: list[float]
    """Of each text column, in characters."""
    n_outputs: int

    @classmethod
    def from_table(cls, table: Table, schema: Schema, n_outputs: int) -> Self:
        columns = [each.to_text() for each in table.columns if schema[each.name].type == "text"]
        lengths = [Tokenizer.count_characters(column) / table.n_rows for column in columns]
        return cls(lengths, n_outputs)

    def estimate_bytes(self, n_rows: int) -> float:
        if not self.mean_lengths:
            return 0.0
        n_weights = self._count_weights(n_rows)
        n_effects = min(n_weights / _WEIGHTS_PER_DISTINCT_NGRAM * self.n_outputs, MAX_NGRAM_EFFECTS)
        gram_bytes = 8 * min(n_rows, MAX_GRAM_ROWS) ** 2 if self.n_outputs > 10 else 0
        text_bytes = _TEXT_BYTES * n_rows * len(self.mean_lengths)
        solver_bytes = _EFFECT_BYTES * n_effects + gram_bytes
        return _FIXED_BYTES + _WEIGHT_BYTES * n_weights + text_bytes + solver_bytes

    def estimate_seconds(self, n_rows: int) -> float:
        """The time to encode and profile the rows, on one typical core."""
        row_seconds = sum(_TEXT_SECONDS + _CHARACTER_SECONDS * each for each in self.mean_lengths)
        weight_seconds = _WEIGHT_SECONDS * self._count_weights(n_rows)
        return _COLUMN_SECONDS * len(self.mean_lengths) + n_rows * row_seconds + weight_seconds

    def _count_weights(self, n_rows: int) -> float:
        return sum(Tokenizer.estimate_weight_count(n_rows, each) for each in self.mean_lengths)
