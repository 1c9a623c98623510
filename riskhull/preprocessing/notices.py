"""Notices about columns, merged into one for each code."""

from collections import defaultdict

from riskhull.core.result import Notice

NoticeDetails = defaultdict[str, list[str]]
"""For each notice code, one phrase for each affected column."""

_MAX_DETAILS = 10
_TEMPLATES = {
    "column_dropped": "Uninformative columns were dropped: {}.",
    "mixed_column": "Columns that mix numbers and words were encoded as categories: {}. "
    "Leave the non-numeric values empty to encode them as numbers.",
    "rare_categories": "Only the most frequent categories have an indicator feature in: {}.",
    "free_text": "These columns were encoded as text, by word and character n-grams: {}. To encode "
    "one as categories, name it in `categorical`.",
    "no_text_embeddings": "Pretrained text embeddings are turned off or could not be loaded, so "
    "only n-grams represent: {}. Check the setting RISKHULL_TEXT_EMBEDDINGS.",
    "text_shortened": "Texts were truncated to this many characters, to limit memory use: {}.",
    "spellings_merged": "Different spellings of one category were merged, such as {}.",
    "placeholder_values": "Outliers that match a missing-value code were treated as missing: {}.",
    "cells_reread": "Some values were converted, such as {}.",
    "missing_imputed": "Missing cells were given a typical training value: {}.",
    "unreadable_cells": "Values that do not parse as finite numbers or dates were treated as "
    "missing: {}. Correct them, or name the column in `categorical` for training.",
    "unseen_category": "Categories that are not in the training data have no effect of their own: "
    "{}.",
}


def make_notices(details: NoticeDetails) -> list[Notice]:
    notices = []
    for code, phrases in details.items():
        shown = phrases[:_MAX_DETAILS]
        if n_omitted := len(phrases) - len(shown):
            shown.append(f"and {n_omitted:,} more columns")
        notices.append(Notice(code=code, message=_TEMPLATES[code].format("; ".join(shown))))
    return notices
