"""Migrations of the `TableEncoder` document."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

type Document = dict[str, Any]

_RENAMED_FIELDS = {
    "fill": "fill_value",
    "marks_gaps": "has_missing_indicator",
    "placeholders": "sentinels",
    "range": "training_range",
    "of_day": "is_time_of_day",
    "places": "ranks",
    "steps": "count_thresholds",
    "runs": "char_ngram_range",
    "hides_serial": "masks_serial_number",
    "squares": "sums_of_squares",
}
_RENAMED_ROLES = {"gap": "missing_indicator", "level_summary": "category_summary"}
# These fields of a transformer belong to the schema in format 3.
_FORMAT_FIELDS = {
    "decimal": "decimal_separator",
    "unit": "unit",
    "order": "date_order",
    "first_year": "century_start",
}
# Format 1 subtracts this multiple of a rare category's index, so that trees can identify it.
_RARE_CATEGORY_OFFSET = 1e-9


def from_format_1(encoder: Document) -> Document:
    """Convert a format 1 encoder to the input of `from_format_2`."""
    transformers = [_convert_format_1_transformer(part) for part in encoder["parts"]]
    return {"column_encoders": transformers, "notices": encoder["notices"], "n_rows": 0}


def _convert_format_1_transformer(part: Document) -> Document:
    features = [dict(feature) for feature in part["features"]]
    for index, feature in enumerate(features):
        is_indicator = feature.pop("category")
        if part["kind"] == "category":
            feature["role"] = "indicator" if is_indicator else "level_summary"
        elif part["marks_gaps"] and index == len(features) - 1:
            feature["role"] = "gap"
        elif part["kind"] == "date":
            feature["role"] = "calendar" if index else "trend"
        else:
            feature["role"] = "number"
    if part["kind"] != "category":
        return part | {"features": features}
    # Categories `first` to `last` have an indicator. The rest share a log count feature.
    first, last, n_rare = part["first"], part["last"], len(part["rare_counts"])
    log_counts = np.log1p(part["rare_counts"]) - _RARE_CATEGORY_OFFSET * np.arange(n_rare)
    columns = np.append(np.arange(last - first), np.full(n_rare, len(features) - 1))
    encodings = csr_array(
        (np.append(np.ones(last - first), log_counts), (np.arange(first, last + n_rare), columns)),
        shape=(len(part["levels"]["texts"]) + 1, len(features)),
    )
    kept = {"column": part["column"], "levels": part["levels"]}
    return kept | {"kind": "lookup", "features": features, "encodings": encodings}


def from_format_2(encoder: Document) -> Document:
    """Convert a format 2 encoder to format 3."""
    transformers = encoder["column_encoders"]
    return {
        "input_schema": {"columns": [_extract_column_schema(each) for each in transformers]},
        "transformers": [_convert_transformer(each) for each in transformers],
        "notices": encoder["notices"],
        "n_rows": encoder["n_rows"],
    }


def _extract_column_schema(transformer: Document) -> Document:
    column_type = transformer["kind"]
    if column_type == "clock":
        column_type = "time" if transformer["of_day"] else "duration"
    elif column_type == "lookup":
        column_type = "category"
    column_format = {
        new: transformer[old] for old, new in _FORMAT_FIELDS.items() if old in transformer
    }
    column_format["value_type"] = "category" if column_type == "text" else column_type
    column_format["is_binary"] = column_type == "number" and transformer["features"][0]["binary"]
    return {"name": transformer["column"], "type": column_type, "format": column_format}


def _convert_transformer(old: Document) -> Document:
    new = _rename_fields(old)
    new["kind"] = "time" if old["kind"] == "clock" else old["kind"]
    new["features"] = [
        feature | {"role": _RENAMED_ROLES.get(feature["role"], feature["role"])}
        for feature in old["features"]
    ]
    if "levels" in new:
        levels = new.pop("levels")
        match_booleans = levels.get("synonyms", False)
        new["categories"] = {"texts": levels["texts"], "match_booleans": match_booleans}
    if new["kind"] == "number" and new.get("training_range") is None:
        new.pop("training_range", None)
    if new["kind"] == "text":
        new["tokenizer"] = _rename_fields(old["tokenizer"])
        new["components"] = _rename_fields(old["components"])
        new["category"] = old["category"] and _convert_transformer(old["category"])
    return new


def _rename_fields(document: Document) -> Document:
    return {
        _RENAMED_FIELDS.get(name, name): value
        for name, value in document.items()
        if name not in _FORMAT_FIELDS
    }
