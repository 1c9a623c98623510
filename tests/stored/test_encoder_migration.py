"""Migrated encoders produce the features that their original format did."""

import numpy as np

from riskhull.model.migrations.encoder import from_format_1, from_format_2
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table


def test_format_1_features_are_unchanged():
    def make_features(column, *names, category=False):
        shared = {"column": column, "offset": 0, "scale": 1, "binary": False, "category": category}
        return [shared | {"name": name} for name in names]

    imputation = {"fill": 1.0, "marks_gaps": False}
    parts = [
        {"kind": "number", "column": "n", "decimal": None, "unit": "", **imputation},
        {"kind": "date", "column": "d", "order": None, "cycles": ["week"], **imputation},
        {"kind": "category", "column": "c", "first": 0, "last": 1, "rare_counts": [2, 2]},
    ]
    parts[0]["features"] = make_features("n", "n")
    parts[1]["features"] = make_features("d", "days", "sine", "cosine")
    parts[2]["features"] = make_features("c", "c=yes", category=True) + make_features(
        "c", "log count"
    )
    parts[2]["levels"] = {"texts": ["yes", "no", "z"]}
    document = from_format_2(from_format_1({"parts": parts, "notices": []}))
    encoder = TableEncoder.model_validate(document)
    rows = {"n": [-999, None], "d": ["15/01/70", "1970-01-01"], "c": ["z", "true"]}
    expected = [[-999, 14, 0, 1, 0, np.log1p(2) - 1e-9], [1, 0, 0, 1, 0, 0]]
    assert encoder.transform(as_table(rows))[0].dense.tolist() == expected
    roles = ["number", "trend", "calendar", "calendar", "indicator", "category_summary"]
    assert [feature.role for feature in encoder.features] == roles
