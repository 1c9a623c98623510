"""Rare categories among many are stored only as salted hashes."""

import numpy as np
import pytest
from sklearn.utils import murmurhash3_32

from riskhull.core.serialization import deserialize, serialize
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table

ADDRESSES = [f"zebra.{index:x}@exämple.org" for index in range(300)]


def fit_encoder(values):
    table = as_table({"c": values})
    table.column("c").categorical = True
    return deserialize(TableEncoder, serialize(TableEncoder.fit(table, standardize=False)))


@pytest.mark.parametrize("n_repeats", [1, 3, 9])
def test_rare_categories_are_in_no_file_feature_name_or_notice(n_repeats):
    encoder = fit_encoder(ADDRESSES * n_repeats + ["shared"] * 90 + ["Zebra Ann", "zebra ann"])
    notices = encoder.transform(as_table({"c": ["zebra.new@exämple.org"]}))[1]
    assert encoder.transformers[0].categories.texts == ["shared"]
    assert b"zebra" not in serialize(encoder).lower()
    assert "zebra" not in notices[0].message and "row 1" in notices[0].message


def test_hashed_categories_keep_distinct_codes_and_match_other_spellings():
    transformer = fit_encoder(ADDRESSES * 2).transformers[0]
    codes = [transformer.get_code(text) for text in ADDRESSES]
    assert sorted(codes) == list(range(300))
    assert [transformer.get_code(text.upper()) for text in ADDRESSES] == codes
    assert transformer.get_code("other") < 0
    expected = [murmurhash3_32(text, transformer.salt, positive=True) for text in ADDRESSES]
    assert transformer.hashes[codes, 0].tolist() == expected


def test_hashed_and_unseen_codes_are_ranked_by_the_same_rule():
    encoder = fit_encoder([f"{code:05}" for code in range(0, 90_000, 60)] + ["00000"] * 200)
    request = as_table({"c": ["00600", "45060", "45061", "89040"]})
    low, known, unseen, high = encoder.transform(request)[0].dense[:, -2]
    assert low < -0.9 and abs(known) < 0.1 and known == unseen and high > 0.9


def test_column_of_100_categories_stays_readable():
    assert len(fit_encoder(ADDRESSES[:100] * 2).transformers[0].categories.texts) == 100


@pytest.mark.parametrize("mark", [1, True, "yes", "x", "Y"])
def test_false_is_blank_in_a_column_of_one_mark(mark):
    encoder = TableEncoder.fit(as_table({"c": [mark, None, None] * 9}), standardize=False)

    def encode(value):
        return encoder.transform(as_table({"c": [value]}))[0].dense

    for value in (0, False, "no"):
        assert np.array_equal(encode(value), encode(None))
    assert np.array_equal(encode(1), encode(mark))
    assert not np.array_equal(encode(mark), encode(None))
