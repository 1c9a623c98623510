"""Free text: which columns are text, their n-grams, and what methods learn from them."""

import base64
import string
import uuid
from collections import Counter

import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge

from riskhull.core import serialization
from riskhull.methods import METHODS
from riskhull.preprocessing import text as text_module
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.ngrams import WORD_BUCKETS, count_ngrams
from riskhull.tables.sources import as_table

ALPHABETS = {
    "latin": string.ascii_lowercase,
    "cyrillic": "".join(map(chr, range(0x430, 0x450))),
    "han": "".join(map(chr, range(0x4E00, 0x5000))),
    "thai": "".join(map(chr, range(0xE01, 0xE2F))),
}


def make_random_string(rng, alphabet, length):
    return "".join(rng.choice(list(alphabet), length))


def make_reviews(n, script="latin"):
    """Filler words, and three words that mostly belong to the row's class."""
    rng = np.random.default_rng(0)
    words = np.array(
        [make_random_string(rng, ALPHABETS[script], 2 + 3 * (script != "han")) for _ in range(110)]
    )
    y = rng.integers(0, 2, n)
    informative = 100 + 5 * (y[:, None] ^ (rng.random((n, 3)) < 0.05)) + rng.integers(0, 5, (n, 3))
    rows = rng.permuted(np.hstack([rng.integers(0, 100, (n, 9)), informative]), axis=1)
    space = "" if script in ("han", "thai") else " "
    return [space.join(row) for row in words[rows]], y


def fit(values):
    table = as_table({"c": values})
    encoder = TableEncoder.fit(table, standardize=True)
    return encoder, encoder.parse_training(table).transform()


def transform(encoder, values):
    return encoder.transform(as_table({"c": values}))[0]


@pytest.mark.parametrize(
    ("is_text", "make"),
    [
        (False, lambda rng: str(uuid.UUID(bytes=rng.bytes(16)))),
        (False, lambda rng: rng.bytes(4).hex()),
        (False, lambda rng: rng.bytes(6).hex(":")),
        (False, lambda rng: base64.b64encode(rng.bytes(15)).decode()),
        (False, lambda rng: f"user-{rng.integers(10**6)}"),
        (False, lambda rng: f"Customer {rng.integers(10**6)}"),
        (
            False,
            lambda rng: (
                f"{rng.integers(10**4)}-{make_random_string(rng, string.ascii_uppercase, 5)}"
            ),
        ),
        (False, lambda rng: make_random_string(rng, string.ascii_lowercase, 9) + "@example.com"),
        (False, lambda rng: str(rng.choice(["very good", "quite good", "not so good"]))),
        (True, lambda rng: f"{rng.choice(['EL', 'TOY', 'BK'])}{rng.integers(10**6)}"),
        (True, lambda rng: f"{rng.integers(10**6)}-{rng.choice(['EU', 'US'])}"),
        (
            True,
            lambda rng: f"{make_random_string(rng, 'abcdefgh', 7)}, {rng.choice(['Mr.', 'Mrs.'])}",
        ),
        (True, lambda rng: "".join(rng.choice(["haus", "tür", "berg", "feld", "zug", "see"], 5))),
        (True, lambda rng: make_random_string(rng, "ACGT", 40)),
    ],
)
@pytest.mark.parametrize("n", [50, 1000])
def test_structured_strings_are_text_and_random_ids_are_not(is_text, make, n):
    rng = np.random.default_rng(0)
    assert bool(fit([make(rng) for _ in range(n)])[0].ngram_spans) == is_text


def test_ngram_counts_match_scikit_learn():
    texts = [*make_reviews(20)[0], "A a  bb\tA", ""]
    actual = count_ngrams(texts, 2, 3)
    characters = CountVectorizer(analyzer="char_wb", ngram_range=(2, 3)).fit_transform(texts)
    for row, text in enumerate(texts):
        words = text.lower().split()
        expected = [
            *Counter(words).values(),
            *Counter(zip(["", *words], words, strict=False)).values(),
        ]
        assert sorted(actual[[row], :WORD_BUCKETS].data) == sorted(expected)
        assert sorted(actual[[row], WORD_BUCKETS:].data) == sorted(characters[row].data)


def test_hash_buckets_are_stable():
    """Stored models hold buckets, not words."""
    assert count_ngrams(["Ab 字"], 4, 4).indices.tolist() == [
        263997,
        269565,
        271059,
        425393,
        548702,
    ]


def test_weights_match_tfidf():
    texts = make_reviews(200)[0]
    encoder, features = fit(texts)
    buckets = encoder.transformers[0].vocabulary.buckets
    words = buckets < WORD_BUCKETS
    counts = count_ngrams(texts, 1, 0)[:, buckets[words]]
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(counts).toarray()
    np.testing.assert_allclose(features.ngrams[:, words].toarray(), expected, atol=1e-3)


def test_training_row_is_weighted_leave_one_out():
    texts = make_reviews(200)[0]
    full, features = fit(texts)
    reduced, _ = fit(texts[1:])
    known = np.isin(*(each.transformers[0].vocabulary.buckets for each in (full, reduced)))
    left_out = transform(reduced, texts[:1]).ngrams.toarray()
    np.testing.assert_allclose(features.ngrams[:1][:, known].toarray(), left_out, atol=1e-3)


def test_components_match_exact_svd():
    encoder, features = fit(make_reviews(300)[0])
    components = encoder.transformers[0].components
    X = features.ngrams[:, components.ngrams].toarray()
    exact = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
    np.testing.assert_allclose(
        components.sums_of_squares, exact[: len(components.sums_of_squares)], rtol=0.2
    )


@pytest.mark.parametrize("script", ALPHABETS)
def test_features_are_predictive_in_any_script(script):
    texts, y = make_reviews(700, script)
    encoder, features = fit(texts[:400])
    new = transform(encoder, texts[400:])
    for form in ("dense", "ngrams"):
        scores = Ridge().fit(getattr(features, form), y[:400]).predict(getattr(new, form))
        assert np.mean((scores > 0.5) != y[400:]) < 0.08


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_from_text(method):
    texts, y = make_reviews(400)
    fitted = METHODS[method]().fit({"review": texts[:150]}, y[:150])
    assert np.mean((fitted.predict({"review": texts[150:]}) > 0.5) != y[150:]) < 0.2


def test_encoding_is_independent_of_batch_and_serialization():
    texts = make_reviews(100)[0]
    encoder, _ = fit(texts + texts[:30])
    assert encoder.category_columns == ["c"]
    request = [texts[3], None, texts[3].upper(), "never seen \ud83d 😀", texts[3], "x" * 50_000]
    together = transform(
        serialization.deserialize(TableEncoder, serialization.serialize(encoder)), request
    )
    assert np.array_equal(together.dense[0], together.dense[2])
    for row, text in enumerate(request):
        alone = transform(encoder, [text])
        np.testing.assert_allclose(alone.dense[0], together.dense[row], atol=1e-6)
        assert (alone.ngrams != together.ngrams[[row]]).nnz == 0
    assert transform(encoder, []).ngrams.shape == (0, together.ngrams.shape[1])


def test_serial_number_does_not_leak_row_order():
    _, features = fit([f"{'ABC'[row % 3]}X-{row:05}" for row in range(300)])
    assert len(np.unique(features.ngrams.toarray(), axis=0)) == 3


@pytest.mark.parametrize(
    "values", [["ab", "cd", "ef", "gh", None], [1, 2.5, 3, 4, 4], ["!", "?!"] * 3]
)
def test_text_option_accepts_any_column(values):
    table = as_table({"c": values})
    table.columns[0].free_text = True
    features = TableEncoder.fit(table, standardize=True).transform(table)[0]
    assert features.ngrams.nnz
    assert np.isfinite(features.dense).all()


def test_oversized_text_is_truncated_with_notice(monkeypatch):
    monkeypatch.setattr(text_module, "_MAX_WEIGHTS", 4000)
    encoder, features = fit(make_reviews(300)[0])
    assert 0 < features.ngrams.nnz <= 4000
    assert "text_shortened" in [notice.code for notice in encoder.notices]
