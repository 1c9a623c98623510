"""The ONNX form of `Interactions`. Those of all members share each node."""

import numpy as np

from riskhull.numerics.onnx_graph import Tensor, concatenate
from riskhull.predictors.base_onnx import RowFeatures
from riskhull.predictors.interactions import KEY_MODULUS, KEY_MULTIPLIERS, Interactions


def evaluate_interactions(members: list[Interactions], row: RowFeatures) -> list[Tensor]:
    """Return the values of all members' pairs, and then the bins of all their crosses."""
    operands = [member.operands for member in members]
    features, scales, offsets, category_columns = (
        np.concatenate([getattr(each, name) for each in operands])
        for name in ("features", "scales", "offsets", "category_columns")
    )
    numbers = row.dense.take_elements(features) * scales + offsets
    codes = row.category_codes.take_elements(category_columns).astype(np.float64)
    values, indices, number_start, code_start = concatenate([numbers, codes]), [], 0, len(features)
    for each in operands:
        number_stop = number_start + len(each.features)
        code_stop = code_start + len(each.category_columns)
        indices.append(np.r_[number_start:number_stop, code_start:code_stop])
        number_start, code_start = number_stop, code_stop
    parts = []
    if any(member.pairs for member in members):
        parts.append(_combine_pairs(members, indices, values))
    if any(member.crosses for member in members):
        parts.append(_look_up_crosses(members, indices, values))
    return parts


def _combine_pairs(
    members: list[Interactions], indices: list[np.ndarray], values: Tensor
) -> Tensor:
    """`indices` maps each member's operands to `values`."""
    pairs = [(m.pairs, each) for m, each in zip(members, indices, strict=True) if m.pairs]
    operands = np.hstack([positions[each.operands] for each, positions in pairs])
    left, right = map(values.take_elements, operands)
    is_ratio = values.graph.to_tensor(np.concatenate([each.is_ratio for each, _ in pairs]), bool)
    return is_ratio.select(left / (right + right.equal(0)), left - right)


def _look_up_crosses(
    members: list[Interactions], indices: list[np.ndarray], values: Tensor
) -> Tensor:
    graph = values.graph
    crosses = [(m.crosses, each) for m, each in zip(members, indices, strict=True) if m.crosses]
    integers = graph.apply("Round", values).clip(-(2.0**62), 2.0**62).astype(np.int64) % KEY_MODULUS
    operands = np.hstack([positions[each.operands] for each, positions in crosses])
    first, second = map(integers.take_elements, operands)
    salts = np.concatenate([each.salts for each, _ in crosses]).astype(np.int64)
    a, b, c = KEY_MULTIPLIERS
    keys = (first * a + second * b + salts * c) % KEY_MODULUS
    # One table has every member's keys, in disjoint ranges. Each row of bins starts with the
    # bin of unknown keys, whose code is -1.
    codes: dict[int, int] = {}
    key_offsets, cross_indices, row_starts = list[int](), list[int](), list[int]()
    tables, table_size = [], 0
    for index, (each, _) in enumerate(crosses):
        count, key_offset = len(each.salts), index * KEY_MODULUS
        codes |= {key + key_offset: code for code, key in enumerate(each.keys.tolist())}
        for bins in each.bins:
            cross_indices += range(len(key_offsets), len(key_offsets) + count)
            row_starts += [table_size + 1] * count
            tables.append(np.roll(bins, 1))
            table_size += len(bins)
        key_offsets += [key_offset] * count
    positions = (keys + key_offsets).look_up(codes).take_elements(np.array(cross_indices))
    table = graph.to_tensor(np.concatenate(tables))
    return table.take_elements(positions + row_starts).astype(np.float64)
