"""The ONNX converters of the transformers for categories."""

import numpy as np

from riskhull.numerics.onnx_graph import RUNTIME_DOMAIN, Tensor
from riskhull.parsing.normalization import BOOLEAN_TOKENS, CategoryIndex
from riskhull.parsing.numbers import MISSING_TOKENS
from riskhull.preprocessing.base_onnx import EncodedColumn, convert_transformer
from riskhull.preprocessing.category import CategoryTransformer, LookupTransformer
from riskhull.preprocessing.sort_order_onnx import count_smaller_keys

# ONNX cannot normalize text, so the other spellings of this many categories are listed.
_MAX_RESPELLED_CATEGORIES = 100


@convert_transformer.register
def convert_category(transformer: CategoryTransformer, values: Tensor) -> EncodedColumn:
    texts = _normalize_missing(values)
    codes, counts = _look_up_codes(transformer.categories, texts), transformer.counts
    if len(transformer.hashes):
        hashes = texts.graph.apply(
            "MurmurHash3",
            texts,
            dtype=np.uint32,
            domain=RUNTIME_DOMAIN,
            seed=transformer.salt,
            positive=1,
        )
        hashed_codes = hashes.astype(np.int64).look_up(transformer.codes_by_hash[0])
        codes = (hashed_codes < 0).select(codes, hashed_codes)
    if len(transformer.features) == 1:
        table = values.graph.to_tensor([0, 1, counts[1] / counts.sum()])
        return EncodedColumn([table.take(codes)], codes)
    dense = [codes.equal(np.arange(transformer.n_common)).astype(np.float64)]
    if len(transformer.ranks):
        dense += _encode_rare_features(transformer, texts, codes)
    return EncodedColumn(dense, codes)


def _encode_rare_features(
    transformer: CategoryTransformer, texts: Tensor, codes: Tensor
) -> list[Tensor]:
    graph, thresholds, dense = codes.graph, transformer.count_thresholds, []
    unseen_ranks = transformer.gap_ranks
    if not len(unseen_ranks):
        unseen_ranks = np.arange(len(transformer.sorted_keys) + 1) - 0.5
    insertion_indices = count_smaller_keys(texts, transformer.sorted_keys).astype(np.int64)
    # Rounding must match, because a tree may split exactly at the feature of some rank.
    dtype = np.result_type(unseen_ranks, transformer.ranks)
    ranks = (codes < 0).select(
        graph.to_tensor(unseen_ranks, dtype).take(insertion_indices),
        graph.to_tensor(transformer.ranks, dtype).take(codes),
    )
    if len(starts := transformer.range_starts):
        is_rare = (codes < 0) | (codes >= transformer.n_common)
        is_in_range = (ranks >= np.r_[-np.inf, starts[1:]]) & (ranks < np.r_[starts[1:], np.inf])
        dense.append((is_rare & is_in_range).astype(np.float64))
    passed_counts = np.searchsorted(thresholds, np.append(transformer.counts, 0), side="right")
    frequencies = graph.to_tensor(passed_counts, np.float64).take(codes) / len(thresholds)
    scaled_ranks = (ranks + 0.5) * 2 / len(transformer.ranks) - 1
    return [*dense, scaled_ranks.astype(np.float64), frequencies]


@convert_transformer.register
def convert_lookup(transformer: LookupTransformer, values: Tensor) -> EncodedColumn:
    graph, encodings = values.graph, transformer.encodings
    codes = _look_up_codes(transformer.categories, _normalize_missing(values))
    # Each category's nonzero entries, padded with zeros to one length.
    lengths = np.diff(encodings.indptr)
    is_stored = np.arange(max(lengths.max(), 1)) < lengths[:, None]
    columns, weights = np.zeros((2, *is_stored.shape))
    columns[is_stored], weights[is_stored] = encodings.indices, encodings.data
    is_column = graph.to_tensor(columns[..., None]).take(codes).equal(np.arange(encodings.shape[1]))
    entries = graph.to_tensor(weights[..., None]).take(codes) * is_column
    return EncodedColumn([entries.reduce("Sum", 2).reduce("Sum", 1)])


def _normalize_missing(texts: Tensor) -> Tensor:
    """Replace each missing-value token, in any letter case, with the empty string."""
    pattern = "(?i)" + "|".join(rf"\Q{token}\E" for token in sorted(MISSING_TOKENS) if token)
    return texts.graph.apply("RegexFullMatch", texts, dtype=bool, pattern=pattern).select("", texts)


def _look_up_codes(categories: CategoryIndex, texts: Tensor) -> Tensor:
    """`categories.find` for the training spellings and their usual variants."""
    variants = [
        variant
        for text in [*categories.texts[:_MAX_RESPELLED_CATEGORIES], *BOOLEAN_TOKENS]
        for variant in (text.lower(), text.upper(), text.title(), text.capitalize(), f"{text}.0")
    ]
    codes = {text: categories.find(text) for text in [*categories.texts, "", "NA", *variants]}
    return texts.look_up({text: code for text, code in codes.items() if code >= 0 or not text})
