"""Detection of near duplicates: rows that are implausibly similar and share their target."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from riskhull.core.jit import njit
from riskhull.model_selection.neighbors import Neighbors, RowSimilarity
from riskhull.model_selection.preparation import PreparedTable
from riskhull.tables.column import Column

_MIN_ROWS, _SAMPLE_SIZE, _MAX_LEAF_ROWS = 24, 128, 2048
_MAX_COLUMNS = 32
# Independent rows never reach these fractions of rows with a significant or a very wide gap.
_MIN_GAP_FRACTION, _MIN_STRONG_FRACTION, _STRONG_EVIDENCE = 0.2, 0.04, 8.0
# Similarity is 1 for equal rows, and about 0.25 for a random pair.
_MIN_DUPLICATE_SIMILARITY = 0.75
# The mean number of duplicates per row.
_WIDESPREAD_DUPLICATES = 0.5
# The maximum group size, as a multiple of a large set of duplicates.
_MAX_GROUP_FACTOR = 3
_MIN_Z_SCORE = 2.0
# The difference between the targets of duplicates, relative to that of the next nearest rows.
_MAX_DUPLICATE_DIFFERENCE = 0.25


class NearDuplicates(NamedTuple):
    codes: np.ndarray
    """Each row's group code."""
    are_clusters: bool
    """Whether the groups are clusters, such as one patient's visits, and not true duplicates."""


def find_near_duplicates(prepared: PreparedTable) -> NearDuplicates | None:
    """Return None if there are too few near duplicates to bias validation."""
    n_rows, rng = len(prepared.y), prepared.splitter.create_rng("near copies")
    rows = np.arange(n_rows)
    if (groups := prepared.splitter.groups) is not None:
        # One row represents each existing group, such as a set of exact duplicates.
        rows = np.sort(np.unique(groups, return_index=True)[1])
    if len(rows) < _MIN_ROWS or not (columns := _select_columns(prepared)):
        return None
    # A sample of one leaf decides whether there are duplicates, and which measure finds them.
    leaf = next(_partition_rows(columns, rows, 0.5))
    similarity = RowSimilarity(columns, leaf, rng.permutation(len(leaf))[:_SAMPLE_SIZE])
    samples = {flag: similarity.find_neighbors(by_distance=flag) for flag in (False, True)}
    by_distance, sample = max(samples.items(), key=lambda pair: _score_evidence(pair[1]))
    if _score_evidence(sample) < 1:
        return None
    matched = np.flatnonzero(sample.n_duplicates)
    last_similarity = sample.similarity[matched, sample.n_duplicates[matched] - 1]
    are_clusters = bool(np.quantile(last_similarity, 0.2) < _MIN_DUPLICATE_SIMILARITY)
    is_widespread = sample.n_duplicates.mean() >= _WIDESPREAD_DUPLICATES
    if are_clusters and not is_widespread:
        return None  # Most real data has some weak clusters.
    pairs = sample.rows[matched], sample.nearest[matched, 0]
    by_stability = sorted(columns, key=lambda column: _compute_split_rate(column, *pairs))
    leaf_neighbors = [
        RowSimilarity(columns, leaf, np.arange(len(leaf))).find_neighbors(by_distance=by_distance)
        for quantile in ((0.5, 0.4) if len(rows) > _MAX_LEAF_ROWS else (0.5,))
        for leaf in _partition_rows(by_stability[: (len(columns) + 1) // 2], rows, quantile)
        if len(leaf) >= _MIN_ROWS
    ]
    codes = _group_rows(leaf_neighbors, sample, n_rows)
    rows, near, far = _compare_targets(prepared, leaf_neighbors)
    if not _biases_validation(prepared, codes, rows, far - near):
        return None
    average = np.mean if prepared.target.classes else np.median
    if not are_clusters and average(near) > _MAX_DUPLICATE_DIFFERENCE * average(far):
        return NearDuplicates(codes, True) if is_widespread else None
    return NearDuplicates(codes, are_clusters)


def _score_evidence(neighbors: Neighbors) -> float:
    """Return at least 1 if chance cannot explain the gaps."""
    any_gap, strong_gap = (np.mean(neighbors.evidence > limit) for limit in (0, _STRONG_EVIDENCE))
    strong_score = min(strong_gap / _MIN_STRONG_FRACTION, 1 + any_gap)
    return float(max(any_gap / _MIN_GAP_FRACTION, strong_score))


def _select_columns(prepared: PreparedTable) -> list[Column]:
    """Return the feature columns with the most distinct values."""
    columns = [column for column in prepared.table.columns if column.storage != "nested"]
    n_distinct = {column.name: len(np.unique(column.values[:200])) for column in columns}
    columns = sorted(columns, key=lambda column: -n_distinct[column.name])[:_MAX_COLUMNS]
    return [
        c for c in columns if n_distinct[c.name] > 1 and prepared.schema[c.name].role == "feature"
    ]


def _partition_rows(
    columns: list[Column], rows: np.ndarray, quantile: float, depth: int = 0
) -> Iterator[np.ndarray]:
    """Split the rows as a k-d tree does, into leaves small enough for all-pairs comparison."""
    if len(rows) <= _MAX_LEAF_ROWS:
        yield rows
        return
    for attempt in range(depth, depth + len(columns)):
        values = np.nan_to_num(columns[attempt % len(columns)].values[rows])
        cut = np.quantile(values[:: 1 + len(rows) // 2000], quantile)
        low = min(values < cut, values <= cut, key=lambda side: abs(side.mean() - quantile))
        if 0.02 < low.mean() < 0.98:
            yield from _partition_rows(columns, rows[low], quantile, attempt + 1)
            yield from _partition_rows(columns, rows[~low], quantile, attempt + 1)
            return
    yield from np.array_split(rows, -(-len(rows) // _MAX_LEAF_ROWS))


def _compute_split_rate(column: Column, first: np.ndarray, second: np.ndarray) -> float:
    """Return the fraction of the pairs that a split at the column's median would separate."""
    values = np.nan_to_num(column.values[np.concatenate([first, second])]).reshape(2, -1)
    return float(np.mean(np.diff(values > np.median(values), axis=0)))


def _group_rows(leaf_neighbors: list[Neighbors], sample: Neighbors, n_rows: int) -> np.ndarray:
    """Link each row to the neighbors before its gap, and to any as similar as duplicates are."""
    matched = np.flatnonzero(sample.n_duplicates)
    counts = sample.n_duplicates[matched]
    last_duplicate = sample.similarity[matched, counts - 1]
    first_other = sample.similarity[matched, counts]
    threshold = min(np.quantile(last_duplicate, 0.02), np.median(last_duplicate + first_other) / 2)
    if sample.n_duplicates.mean() < _WIDESPREAD_DUPLICATES:
        # Most rows have no duplicate, and a low threshold would link ordinary neighbors.
        threshold = np.quantile(last_duplicate, 0.75)
    max_rank = int(np.quantile(counts, 0.95))
    links = []
    for each in leaf_neighbors:
        ranks = np.arange(each.nearest.shape[1])
        is_similar = (each.similarity > threshold) & (ranks < max_rank)
        row, rank = np.nonzero((ranks < each.n_duplicates[:, None]) | is_similar)
        links.append((each.rows[row], each.nearest[row, rank], each.similarity[row, rank]))
    first, second, similarity = map(np.concatenate, zip(*links, strict=True))
    order = np.argsort(-similarity, kind="stable")
    max_size = min(_MAX_GROUP_FACTOR * (max_rank + 1), n_rows // 4)
    return _merge_pairs(first[order], second[order], n_rows, max_size)


@njit(nogil=True, cache=True)
def _merge_pairs(first: np.ndarray, second: np.ndarray, n_rows: int, max_size: int) -> np.ndarray:
    """Merge the groups of each pair in order, as Kruskal's algorithm does, up to `max_size`."""
    codes, sizes, successors = np.arange(n_rows), np.ones(n_rows, np.int64), np.arange(n_rows)
    for pair in range(len(first)):
        a, b = codes[first[pair]], codes[second[pair]]
        if a != b and sizes[a] + sizes[b] <= max_size:
            # Each group is a circular linked list, so swapping two successors merges two groups.
            row = b
            for _ in range(sizes[b]):
                codes[row], row = a, successors[row]
            successors[a], successors[b] = successors[b], successors[a]
            sizes[a] += sizes[b]
    return codes


def warm_up() -> None:
    """Compile or load the numba function that only a table with near duplicates calls."""
    _merge_pairs(np.arange(2), np.arange(2), 2, 2)


def _compare_targets(
    prepared: PreparedTable, leaf_neighbors: list[Neighbors]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return matched rows, and their targets' distances to a duplicate's and the next row's."""
    y, triples = prepared.y, []
    for each in leaf_neighbors:
        matched = np.flatnonzero(each.n_duplicates)
        first_other = each.nearest[matched, each.n_duplicates[matched]]
        triples.append([each.rows[matched], each.nearest[matched, 0], first_other])
    indices = np.hstack(triples)
    distances = np.abs(y[indices[1:]] - y[indices[0]])
    near, far = (distances > 0).astype(np.float64) if prepared.target.classes else distances
    return indices[0], near, far


def _biases_validation(
    prepared: PreparedTable, codes: np.ndarray, rows: np.ndarray, gains: np.ndarray
) -> bool:
    """Whether the duplicates of `rows` have significantly closer targets than the next rows do."""
    if prepared.target.classes:
        # If a class is one tight cluster, grouping it would remove the class from training.
        y = prepared.y
        groups_per_class = np.bincount(y[np.unique(codes * len(y) + y, return_index=True)[1]])
        if np.mean(groups_per_class[y] < 3) > 0.2:
            return False
    n_pairs = len(np.unique(codes[rows]))
    return n_pairs > 1 and gains.mean() * np.sqrt(n_pairs) > _MIN_Z_SCORE * gains.std()
