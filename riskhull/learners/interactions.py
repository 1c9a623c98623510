"""The search for interactions, on one fold's training rows.

A small boosted model is fitted, and candidates are tested against its residuals. Those that are
significant become inputs of the fold's trees. If any are, the search repeats once with them.
"""

from collections import Counter
from itertools import combinations

import numpy as np

from riskhull.learners.base import cache_per_dataset
from riskhull.learners.binning import bin_categories, bin_dense_features, quantize_encoding
from riskhull.learners.features import get_role_mask, summarize_features
from riskhull.learners.target_encoding import count_other_block_rows, encode_categories
from riskhull.learners.targets import get_training_target
from riskhull.numerics.boosting import Booster, TreeParams
from riskhull.numerics.losses import compute_gradients, fit_constant
from riskhull.numerics.screening import N_BINS, score_categories, score_numbers
from riskhull.predictors.interactions import (
    CategoryCrosses,
    Interactions,
    NumberPairs,
    Operands,
    combine_numbers,
    hash_pairs,
)
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData

type Pair = tuple[int, int, bool]
"""Two operands, and whether they form a ratio rather than a difference."""
type Cross = tuple[int, int]

_N_PASSES = 2
_SCREENING_PARAMS = TreeParams(4, 0.35, 16, 0.6, 32, 5.0, symmetric=True)
_SCREENING_TREES = 24
# The rows that test crosses and pairs, and the limit on rows times candidate pairs.
_MAX_CROSS_ROWS, _MAX_PAIR_ROWS, _MAX_PAIR_VALUES = 30_000, 2000, 7_000_000
_MAX_PAIR_OPERANDS, _MAX_CROSS_OPERANDS, _MAX_SINGLES = 64, 9, 24
# A pair's chi-square statistic must exceed its operands' by this, plus twice the log of the count.
_MIN_CHI_SQUARE_GAIN, _MIN_Z_SCORE = 18.0, 4.0
# Where this many crosses are significant, and a quarter of those tested, weaker ones help too.
_MIN_DENSE_CROSSES = 6
# Per pass: how many are selected, and how many of those may share an operand.
_PAIR_LIMITS, _CROSS_LIMITS = (10, 4), (36, 8)
# An integer column is tried as a category if it has this many values, each in this many rows.
_MIN_INTEGER_VALUES, _MIN_ROWS_PER_INTEGER = 3, 2
# Limits on the stored keys of one fold, and on rows times interactions of one type.
_MAX_KEYS, _MAX_VALUES = 160_000, 6_000_000
_N_EDGES, _EDGE_SAMPLE_ROWS, _BLOCK_VALUES = 255, 4096, 1 << 16
_EDGE_MARGIN, _BINS_PER_DOUBLING = 1e-9, 20


def estimate_search_seconds(data: TrainingData, n_rows: float) -> float:
    """The time of `find_interactions` on `n_rows` training rows, if it finds none."""
    n_pairs = min(len(_list_operands(data)[0].features), _MAX_PAIR_OPERANDS) ** 2
    n_crosses = min(count_discrete_operands(data), _MAX_CROSS_OPERANDS) ** 2 / 2
    pair_values = min(n_pairs * min(n_rows, _MAX_PAIR_ROWS), _MAX_PAIR_VALUES)
    return 3e-3 + 3e-9 * pair_values + min(n_rows, _MAX_CROSS_ROWS) * (4e-7 + 4e-8 * n_crosses)


def count_discrete_operands(data: TrainingData) -> int:
    """The number of category and integer columns, whose crosses dominate the search's time."""
    return int(_list_operands(data)[1].sum())


@cache_per_dataset
def find_interactions(
    data: TrainingData, fold: int | None, is_enabled: bool
) -> tuple[Interactions | None, np.ndarray]:
    """The interactions of `fold`, and its training rows' bins, with cross-fitted target means."""
    train = np.arange(len(data.y)) if fold is None else data.splits[fold].train
    found: tuple[Interactions | None, np.ndarray] = None, np.empty((0, len(train)), np.uint8)
    if not is_enabled:
        return found
    rng, step = data.splitter.create_rng("interactions"), _get_screening_step(data)
    indices = rng.permutation(np.flatnonzero(train % step == 0))
    rows, (operands, is_discrete) = train[indices], _list_operands(data)
    if len(is_discrete) == 0 or len(rows) < 2:
        return found
    features, _, dense_bins = bin_dense_features(data)
    tables, category_bins = bin_categories(data, fold)
    base_bins = np.concatenate([dense_bins[:, rows], category_bins[:, indices]])
    # Category columns are numbered after the dense features.
    input_ids = np.append(features, data.X.shape[1] + tables.columns)
    operand_ids = np.append(operands.features, data.X.shape[1] + operands.category_columns)
    pairs, crosses = list[Pair](), list[Cross]()
    for pass_index in range(_N_PASSES):
        bins = np.ascontiguousarray(np.concatenate([base_bins, found[1][:, indices]]))
        residuals, split_counts = _fit_screening_model(data, rows, bins, rng)
        if not pass_index:
            size = data.X.shape[1] + len(data.category_columns)
            importances = np.bincount(input_ids, split_counts, size)[operand_ids]
            ranked = np.argsort(-importances, kind="stable")
        numbers = ranked[ranked < len(operands.features)]
        new_pairs = _screen_pairs(data, rows, residuals, numbers, pairs)
        new_crosses = _screen_crosses(data, rows, residuals, ranked[is_discrete[ranked]], crosses)
        if not (new_pairs or new_crosses):
            break
        max_count = _MAX_VALUES // len(data.y)
        pairs, crosses = (pairs + new_pairs)[:max_count], (crosses + new_crosses)[:max_count]
        found = _fit_interactions(data, train, pairs, crosses)
    return found


@cache_per_dataset
def _list_operands(data: TrainingData) -> tuple[Operands, np.ndarray]:
    """The numbers and categories that may interact, and the mask of those that may be crossed."""
    summary, constraints = summarize_features(data, None), data.monotone_constraints
    is_eligible = get_role_mask(data, "number") & (summary.n_unique >= _MIN_INTEGER_VALUES)
    features = np.flatnonzero(
        is_eligible if constraints is None else is_eligible & (constraints == 0)
    )
    scales = np.array([data.features[j].scale for j in features], float)
    offsets = np.array([data.features[j].offset for j in features], float)
    values = summary.sorted_values[features] * scales[:, None] + offsets[:, None]
    is_integer = (np.abs(values - np.rint(values)) < 1e-4).all(axis=1)
    is_integer &= _MIN_ROWS_PER_INTEGER * summary.n_unique[features] <= values.shape[1]
    columns = np.arange(len(data.category_columns))
    # The small shift makes every restored 0 positive, whatever its rounding error.
    operands = Operands(
        features=features, scales=scales, offsets=offsets + 1e-13 * scales, category_columns=columns
    )
    return operands, np.append(is_integer, np.ones(len(columns), bool))


def _get_screening_step(data: TrainingData) -> int:
    return 1 + len(data.y) // _MAX_CROSS_ROWS


def _select_operands(data: TrainingData, indices: np.ndarray) -> Operands:
    """The operands at the ascending `indices`."""
    operands = _list_operands(data)[0]
    numbers, categories = np.split(indices, [np.searchsorted(indices, len(operands.features))])
    return Operands(
        features=operands.features[numbers],
        scales=operands.scales[numbers],
        offsets=operands.offsets[numbers],
        category_columns=operands.category_columns[categories - len(operands.features)],
    )


def _fit_screening_model(
    data: TrainingData, rows: np.ndarray, bins: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The (n,) residuals of the output with the largest ones, and each input's split count."""
    target, k = get_training_target(data, "none"), data.targets.shape[1]
    y, weights = target.y[rows], data.weights[rows].astype(np.float32)
    margins, gradients, hessians = np.empty((3, k, len(rows)), np.float32)
    margins[:] = fit_constant(target.loss, y, weights, k)[:, None]
    booster = Booster(bins, y, weights, margins, target.loss, _SCREENING_PARAMS, rng)
    booster.add_trees(_SCREENING_TREES, bins[:, :0].copy(), margins[:, :0].copy())
    loss = target.loss.with_smoothing(margins, y)
    compute_gradients(loss, margins, y, weights, gradients, hessians)
    split_counts = np.bincount(booster.batches[0][0].ravel(), minlength=len(bins))
    return gradients[np.square(gradients).sum(axis=1).argmax()], split_counts


def _screen_pairs(
    data: TrainingData,
    rows: np.ndarray,
    residuals: np.ndarray,
    ranked: np.ndarray,
    known: list[Pair],
) -> list[Pair]:
    """The significant ratios and differences of the first `ranked` operands."""
    # Rows with large residuals carry most of the signal, so they are sampled more often.
    sizes = np.abs(residuals) + 0.2 * np.abs(residuals).mean() + 1e-20
    probabilities = np.minimum(_MAX_PAIR_ROWS * sizes / sizes.sum(), 1)
    is_sampled = np.diff(np.ceil(np.cumsum(probabilities, dtype=float)), prepend=0) > 0
    rows, residuals = rows[is_sampled], (residuals / probabilities)[is_sampled]
    count = min(_MAX_PAIR_OPERANDS, int((_MAX_PAIR_VALUES / len(rows)) ** 0.5))
    if len(selected := np.sort(ranked[:count])) < 2:
        return []
    values = np.array(_select_operands(data, selected)(data.encoded.take(rows)), "f", order="C")

    def compute_scores(candidates: np.ndarray) -> np.ndarray:
        edges = np.sort(candidates[:, : 8 * N_BINS], axis=1)
        indices = np.arange(1, N_BINS) * edges.shape[1] // N_BINS
        return score_numbers(candidates, np.ascontiguousarray(edges[:, indices]), residuals)

    with np.errstate(all="ignore"):
        single_scores, scored = compute_scores(values), {}
        threshold = _MIN_CHI_SQUARE_GAIN + 4 * np.log(len(selected))
        for right in range(1, len(selected)):
            baseline = np.maximum(single_scores[:right], single_scores[right]).clip(N_BINS / 2)
            for is_ratio, combine in ((False, np.subtract), (True, np.divide)):
                gains = compute_scores(combine(values[:right], values[right])) - baseline
                for left in np.flatnonzero(gains > threshold):
                    scored[int(selected[left]), int(selected[right]), is_ratio] = gains[left]
    return _select_diverse(scored, known, *_PAIR_LIMITS)


def _screen_crosses(
    data: TrainingData,
    rows: np.ndarray,
    residuals: np.ndarray,
    ranked: np.ndarray,
    known: list[Cross],
) -> list[Cross]:
    """The significant integer columns, and pairs of the first `ranked` operands."""
    n_numbers, step = len(_list_operands(data)[0].features), _get_screening_step(data)
    singles = [(j, j) for j in ranked[ranked < n_numbers][:_MAX_SINGLES].tolist()]
    selected, indices = list[Cross](), rows // step
    for group in (singles, combinations(sorted(ranked[:_MAX_CROSS_OPERANDS].tolist()), 2)):
        scores = {}
        for cross in group:
            keys, codes = _encode_cross(data, cross, step)
            scores[cross] = score_categories(codes[indices], len(keys), residuals)
        kept = {cross: score for cross, score in scores.items() if score > _MIN_Z_SCORE}
        if len(kept) >= max(_MIN_DENSE_CROSSES, len(scores) / 4):
            kept = {cross: score for cross, score in scores.items() if score > 0}
        selected += _select_diverse(kept, known, *_CROSS_LIMITS)
    return selected


def _select_diverse[Key: (Pair, Cross)](
    scores: dict[Key, float], known: list[Key], max_count: int, max_uses: int
) -> list[Key]:
    """The new keys with the highest `scores`, with a limit on the uses of each operand."""
    selected, uses = list[Key](), Counter[int]()
    for key in sorted(scores, key=scores.__getitem__, reverse=True):
        if key not in known and max(uses[key[0]], uses[key[1]]) < max_uses:
            selected.append(key)
            uses.update({key[0], key[1]})
    return selected[:max_count]


def _get_salt(cross: Cross) -> int:
    return (cross[0] * 46_337 + cross[1]) ** 2 % 1_000_003


@cache_per_dataset
def _subsample_features(data: TrainingData, step: int) -> Features:
    return data.encoded.take(slice(None, None, step))


@cache_per_dataset
def _encode_cross(data: TrainingData, cross: Cross, step: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys of every `step`-th row, and each of those rows' index into them."""
    values = _select_operands(data, np.array(sorted({*cross})))(_subsample_features(data, step))
    keys, codes = np.unique(hash_pairs(values[[0, -1]], _get_salt(cross)), return_inverse=True)
    return keys, codes.astype(np.int32)


def _fit_interactions(
    data: TrainingData, train: np.ndarray, pairs: list[Pair], crosses: list[Cross]
) -> tuple[Interactions | None, np.ndarray]:
    encodings: dict[Cross, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
    n_keys = 0
    for cross in crosses:
        if n_keys + (size := len(_encode_cross(data, cross, 1)[0])) <= _MAX_KEYS:
            encodings[cross], n_keys = _fit_cross(data, train, cross), n_keys + size
    if not (pairs or encodings):
        return None, np.empty((0, len(train)), np.uint8)
    used = np.unique([key[:2] for key in (*pairs, *encodings)])
    operands, number_pairs, category_crosses = _select_operands(data, used), None, None
    bins = []
    if pairs:
        pair_operands = np.searchsorted(used, np.array(pairs)[:, :2].T)
        is_ratio = np.array([pair[2] for pair in pairs])
        sample = operands(data.encoded.take(train[:: 1 + len(train) // _EDGE_SAMPLE_ROWS]))
        edges = _compute_edges(combine_numbers(sample[pair_operands], is_ratio))
        number_pairs = NumberPairs(operands=pair_operands, is_ratio=is_ratio, bin_edges=edges)
        blocks = np.array_split(train, 1 + len(train) * len(pairs) // _BLOCK_VALUES)
        bins.append(np.hstack([number_pairs(operands(data.encoded.take(rows))) for rows in blocks]))
    if encodings:
        keys, tables, train_bins = zip(*encodings.values(), strict=True)
        unique_keys, indices = np.unique(np.concatenate(keys), return_index=True)
        unknown = np.append(0, quantize_encoding(np.zeros(len(tables[0]) - 1))).astype(np.uint8)
        category_crosses = CategoryCrosses(
            operands=np.searchsorted(used, np.array(list(encodings)).T),
            salts=np.array(list(map(_get_salt, encodings))),
            keys=unique_keys,
            bins=np.column_stack([np.hstack(tables)[:, indices], unknown]),
        )
        bins.append(np.stack(train_bins, axis=1).reshape(-1, len(train)))
    interactions = Interactions(operands=operands, pairs=number_pairs, crosses=category_crosses)
    return interactions, np.concatenate(bins)


def _compute_edges(sample: np.ndarray) -> np.ndarray:
    """Edges just above each row's quantiles, so that rounding errors do not split equal values."""
    indices = np.arange(1, _N_EDGES + 1) * sample.shape[1] // (_N_EDGES + 1)
    quantiles = np.sort(sample, axis=1)[:, indices]
    scales = np.quantile(np.abs(quantiles), 0.9, axis=1, keepdims=True)
    return np.ascontiguousarray(quantiles + _EDGE_MARGIN * (np.abs(quantiles) + scales))


def _fit_cross(
    data: TrainingData, train: np.ndarray, cross: Cross
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys of the `train` rows, their bins (e, keys), and the rows' cross-fitted bins."""
    keys, codes = _encode_cross(data, cross, 1)
    codes = codes[train]
    counts = np.bincount(codes, minlength=len(keys))
    (encoding,) = encode_categories(data, train, [(codes + 1, len(keys) + 1)])
    seen = np.flatnonzero(counts)

    def quantize(row_counts: np.ndarray, means: np.ndarray) -> np.ndarray:
        count_bins = np.minimum(_BINS_PER_DOUBLING * np.log2(1 + row_counts, dtype="f"), 255)
        return np.vstack([count_bins.astype(np.uint8), quantize_encoding(means)])

    other_counts = count_other_block_rows(data, train, codes)
    table = quantize(counts[seen], encoding.table[:, seen + 1])
    return keys[seen], table, quantize(other_counts, encoding.cross_fitted)
