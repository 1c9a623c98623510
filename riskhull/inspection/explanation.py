"""The Shapley contribution of each input column to a prediction."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.inspection.background import Background
from riskhull.inspection.mixing import RowMixer
from riskhull.inspection.shapley import ShapleyGame, compute_shapley_values
from riskhull.preprocessing.encoder import ParsedRows, TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.tables.free_text import UNSPACED_SCRIPTS

MAX_TESTED_WORDS = 200
"""Of each text, this many distinct words are removed in turn."""

_MAX_LISTED_WORDS, _MAX_CHARACTERS = 10, 2000
_WORD = re.compile(rf"[{UNSPACED_SCRIPTS}]|(?:(?![{UNSPACED_SCRIPTS}])[^\s!-&(-/:-@\[-`{{-~])+")


class Explanation(NamedTuple):
    """`base` and `contributions` sum to the predicted value or class probability."""

    base: float
    contributions: dict[str, float]
    words: dict[str, dict[str, float]]
    """For each text column, how much lower that output is without each word."""

    def scale(self, factor: float) -> Explanation:
        def scale_values(effects: dict[str, float]) -> dict[str, float]:
            return {name: factor * effect for name, effect in effects.items()}

        words = {column: scale_values(effects) for column, effects in self.words.items()}
        return Explanation(factor * self.base, scale_values(self.contributions), words)


def explain_row(
    row: ParsedRows,
    prediction: Predictions,
    background: Background,
    encoder: TableEncoder,
    predict: Callable[[Features], Predictions],
) -> Explanation:
    """Explain the `prediction` of one `row`.

    `encoder` and `predict` are those of the scenario that served `row`. They serve every mixed
    row too, whatever its ids and dates.
    """

    def get_outputs(predictions: Predictions) -> np.ndarray:
        if predictions.probabilities is None:
            return predictions.decisions
        return predictions.probabilities[:, prediction.decisions[0]]

    def compute_outputs(features: Features) -> np.ndarray:
        return get_outputs(predict(features))

    output = float(get_outputs(prediction)[0])
    contributions = dict.fromkeys(row.encoder.columns, 0.0)
    if not encoder.columns:
        return Explanation(output, contributions, {})
    size, (features, differs) = len(background), background.encode_with_row(row, encoder)
    mixer = RowMixer(encoder, features)
    background_outputs = compute_outputs(mixer.rows.take(slice(size)))
    game = ShapleyGame(
        evaluate=lambda rows, get_mask: mixer.score_mixed_rows(
            compute_outputs, rows, np.full(len(rows), size), get_mask
        ),
        # An identical row's output may differ by rounding, which no column could account for.
        background_outputs=np.where(differs.any(axis=1), background_outputs, output),
        output=output,
        differs=differs,
        is_probability=prediction.probabilities is not None,
    )
    contributions.update(zip(encoder.columns, compute_shapley_values(game).tolist(), strict=True))
    row = row.with_encoder(encoder)
    words = {
        name: _compute_word_effects(row, index, compute_outputs)
        for index, name in enumerate(encoder.columns)
        if row.values[index].dtype == object
    }
    return Explanation(float(game.background_outputs.mean()), contributions, words)


def _compute_word_effects(
    row: ParsedRows, column: int, compute_outputs: Callable[[Features], np.ndarray]
) -> dict[str, float]:
    """Remove all occurrences of each word in turn, and keep the largest changes of the output."""
    text = row.values[column][0][:_MAX_CHARACTERS]
    words = [*dict.fromkeys(word.casefold() for word in _WORD.findall(text))][:MAX_TESTED_WORDS]

    def remove_word(word: str) -> str:
        return _WORD.sub(lambda match: "" if match[0].casefold() == word else match[0], text)

    variants = row.take(np.zeros(len(words) + 1, dtype=np.intp))
    variants.values[column][:] = [text, *map(remove_word, words)]
    outputs = compute_outputs(variants.transform())
    effects = outputs[0] - outputs[1:]
    order = np.argsort(-np.abs(effects), kind="stable")[:_MAX_LISTED_WORDS]
    return {words[index]: float(effects[index]) for index in order if effects[index]}
