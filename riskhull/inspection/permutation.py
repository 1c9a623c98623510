"""The mean squared change of a model's scores when columns of training rows are permuted."""

from collections.abc import Callable

import numpy as np

from riskhull.inspection.mixing import MaskFunction, RowMixer
from riskhull.preprocessing.features import Features

DONORS_PER_ROW = 5
_PILOT_FRACTION, _MIN_PILOT_PAIRS = 0.3, 3


class ColumnPermuter:
    """Estimates from pairs of a base row and a donor row, both among `mixer.rows`."""

    def __init__(
        self,
        score: Callable[[Features], np.ndarray],
        mixer: RowMixer,
        limits: tuple[float, float],
        out_of_fold_scores: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """The first `len(out_of_fold_scores)` rows are bases. Scores are clipped to `limits`."""
        self.score, self.mixer, self.limits = score, mixer, limits
        self.n_columns, n_bases = mixer.dense_columns.max() + 1, len(out_of_fold_scores)
        self.scores = score(mixer.rows.take(slice(n_bases))).clip(*limits)
        self.overfit = self.scores - out_of_fold_scores
        """The part of each base row's score that is due to its own target."""
        self.bases = np.tile(np.arange(n_bases), DONORS_PER_ROW)
        self.donors = np.resize(rng.permutation(len(mixer.rows)), len(self.bases))

    def measure_jointly(self, column_mask: np.ndarray) -> float:
        """The mean squared change when the masked columns are permuted together."""
        n = len(self.scores)
        pairs, masks = np.arange(n), np.broadcast_to(column_mask, (n, self.n_columns))
        changes = self._compute_changes(pairs, masks.__getitem__)
        return float(self._average_squares(pairs, np.zeros(n, dtype=int), np.ones(n), changes)[0])

    def measure_separately(self, column_mask: np.ndarray, n_pairs: int) -> np.ndarray:
        """The same for each masked column alone, from about `n_pairs` in total; 0 for others."""
        candidates = {j: self._find_pairs(j) for j in np.flatnonzero(column_mask).tolist()}
        fractions = np.zeros(self.n_columns)
        fractions[column_mask] = [len(pairs) / len(self.bases) for pairs, _ in candidates.values()]
        if np.count_nonzero(fractions) < 2:
            return fractions
        pilot_size = max(int(_PILOT_FRACTION * n_pairs / len(candidates)), _MIN_PILOT_PAIRS)
        pilot = self._sample_pairs(candidates, np.full(self.n_columns, pilot_size))
        estimates = fractions * self._average_squares(*pilot)
        if not estimates.any():
            return estimates
        # Large effects need the most pairs. The exponent hedges against pilot underestimates.
        priorities = estimates**0.75
        counts = np.ceil((1 - _PILOT_FRACTION) * n_pairs * priorities / priorities.sum())
        samples = zip(pilot, self._sample_pairs(candidates, counts.astype(int)), strict=True)
        return fractions * self._average_squares(*map(np.concatenate, samples))

    def _find_pairs(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The pairs that differ in `column`, by ascending distance, and sampling probabilities.

        Large distances are oversampled, so that rare extreme values are not missed.
        """
        dense = self.mixer.rows.dense[:, self.mixer.dense_columns == column]
        codes = self.mixer.rows.category_codes[:, self.mixer.code_columns == column]
        distances = np.square(dense[self.bases] - dense[self.donors]).sum(axis=1)
        distances += (codes[self.bases] != codes[self.donors]).sum(axis=1)
        pairs = np.argsort(distances, kind="stable")[np.count_nonzero(distances == 0) :]
        return pairs, (distances[pairs] / (distances.sum() or 1) + 1 / max(len(pairs), 1)) / 2

    def _sample_pairs(
        self, candidates: dict[int, tuple[np.ndarray, np.ndarray]], counts: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Pairs, columns, weights and score changes. Systematic sampling lowers the variance."""
        samples = []
        for column, (pairs, probabilities) in candidates.items():
            count = min(counts[column], len(pairs))
            levels = (np.arange(count) + 0.5) / max(count, 1)
            drawn = np.searchsorted(np.cumsum(probabilities), levels)
            samples.append((pairs[drawn], np.full(count, column), 1 / probabilities[drawn]))
        pairs, columns, weights = map(np.concatenate, zip(*samples, strict=True))
        all_columns = np.arange(self.n_columns)
        changes = self._compute_changes(pairs, lambda block: columns[block, None] == all_columns)
        return pairs, columns, weights, changes

    def _compute_changes(self, pairs: np.ndarray, get_mask: MaskFunction) -> np.ndarray:
        bases = self.bases[pairs]
        permuted = self.mixer.score_mixed_rows(self.score, bases, self.donors[pairs], get_mask)
        return self.scores[bases] - permuted.clip(*self.limits)

    def _average_squares(
        self, pairs: np.ndarray, columns: np.ndarray, weights: np.ndarray, changes: np.ndarray
    ) -> np.ndarray:
        """The mean squared change by column, after regressing out `overfit`."""
        overfit = self.overfit[self.bases[pairs]]
        totals = np.maximum(np.bincount(columns, weights, self.n_columns), 1)

        def average(products: np.ndarray) -> np.ndarray:
            return np.bincount(columns, weights * products.sum(axis=1), self.n_columns) / totals

        slopes = (average(changes * overfit) / np.maximum(average(overfit**2), 1e-300)).clip(0, 1)
        return average(np.square(changes - slopes[columns, None] * overfit))
