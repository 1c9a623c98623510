"""The ONNX converters of the transformers for numbers, dates, times and durations."""

from collections.abc import Sequence

import numpy as np

from riskhull.numerics.onnx_graph import Tensor
from riskhull.parsing.sentinels import UNAMBIGUOUS_SENTINELS, is_unseen_sentinel
from riskhull.preprocessing.base_onnx import EncodedColumn, convert_transformer
from riskhull.preprocessing.calendar import SECONDS_PER_DAY
from riskhull.preprocessing.calendar_onnx import CYCLE_CONVERTERS
from riskhull.preprocessing.numeric import (
    DAILY_CYCLES,
    DateTransformer,
    ImputingTransformer,
    NumberTransformer,
    TimeTransformer,
)
from riskhull.tables.column import MAX_MAGNITUDE


def impute_columns(
    transformers: Sequence[ImputingTransformer], values: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the imputed `values` (n, len(transformers)), and the float64 missing indicators.

    All columns share each node, because a node costs more time than its arithmetic on one row.
    """
    graph, sentinels = values.graph, [_list_sentinels(each) for each in transformers]
    is_missing = ~(abs(values) <= MAX_MAGNITUDE)
    if distinct := sorted(set().union(*sentinels)):
        # Each row of `applies` says in which columns a sentinel is one. The last is for no match.
        applies = np.array([[value in each for each in sentinels] for value in [*distinct, None]])
        rows = values.look_up({value: index for index, value in enumerate(distinct)})
        flat_indices = rows * len(sentinels) + np.arange(len(sentinels))
        is_missing = is_missing | graph.to_tensor(applies.ravel()).take(flat_indices)
    # A graph cannot raise an error, so a missing value that is not allowed makes the output NaN.
    fill_values = [
        np.nan
        if isinstance(each, NumberTransformer) and not each.allows_missing
        else each.fill_value
        for each in transformers
    ]
    return is_missing.select(fill_values, values), is_missing.astype(np.float64)


def _list_sentinels(transformer: ImputingTransformer) -> set[float]:
    sentinels = set(transformer.sentinels)
    if isinstance(transformer, NumberTransformer) and transformer.detects_sentinels:
        is_sentinel = is_unseen_sentinel(UNAMBIGUOUS_SENTINELS, *transformer.training_range)
        sentinels.update(UNAMBIGUOUS_SENTINELS[is_sentinel].tolist())
    return sentinels


@convert_transformer.register
def convert_date(transformer: DateTransformer, values: Tensor) -> EncodedColumn:
    timestamps, is_missing = impute_columns([transformer], values)
    cycles = [CYCLE_CONVERTERS[name](timestamps) for name in transformer.cycles]
    indicators = [is_missing] * transformer.has_missing_indicator
    return EncodedColumn([timestamps / SECONDS_PER_DAY, *cycles, *indicators])


@convert_transformer.register
def convert_time(transformer: TimeTransformer, values: Tensor) -> EncodedColumn:
    seconds, is_missing = impute_columns([transformer], values)
    cycles = [CYCLE_CONVERTERS[name](seconds) for name in DAILY_CYCLES * transformer.is_time_of_day]
    return EncodedColumn([seconds, *cycles, *[is_missing] * transformer.has_missing_indicator])
