"""Noise estimation, and minimization of a criterion over bandwidths and filters."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from riskhull.methods.rhm import filters
from riskhull.methods.rhm.eigenbasis import Eigenbasis, SequenceModel, TargetSummary
from riskhull.methods.rhm.filters import FilterFamily, NoiseMoments, ProjectionFilters
from riskhull.numerics.nystrom import KernelFeatures

Criterion = Literal["rhm", "ure", "monte_carlo", "slope"]

# Float32 eigenvectors leave this much of a noiseless target of variance 1 unexplained.
_MIN_VARIANCE = 1e-6
# The kurtosis of labels diverges as they become noiseless.
_MAX_KURTOSIS = 100.0
_MIN_LOCAL_VARIANCE = 0.1
_PENALTY_DRAWS = 2000
N_CANDIDATES = 24


@dataclass(frozen=True)
class Noise:
    """The distribution of the targets around the regression function, given or estimated."""

    variance: float
    kurtosis: float
    support: np.ndarray
    """Equally likely values, up to sign and scale."""
    profile: np.ndarray | None
    """Each sampled row's relative variance, from weights, copies and heteroscedasticity."""


@dataclass(frozen=True)
class FilterPath:
    """One bandwidth's M filters."""

    sequence: SequenceModel
    family: FilterFamily
    moments: NoiseMoments
    risk: np.ndarray
    """(M,) the unbiased estimate of the squared distance to the regression function."""
    criterion: np.ndarray

    @property
    def best(self) -> int:
        """The index of the filter that minimizes the criterion."""
        return int(self.criterion.argmin())

    @property
    def dimensions(self) -> np.ndarray:
        """Each filter's number of terms, or effective number."""
        return self.family.sum_terms(np.ones(len(self.sequence.eigenvalues)), 1)

    @property
    def sigma(self) -> float:
        return self.sequence.basis.features.sigma

    @property
    def candidates(self) -> np.ndarray:
        """The indices of the filters to validate and report: a sparse grid that includes `best`."""
        if isinstance(self.family, ProjectionFilters):
            size = min(2 * self.best + 8, len(self.criterion))
            return filters.make_log_indices(size, N_CANDIDATES, self.best)
        return np.union1d(np.arange(0, len(self.criterion), 2), [self.best])

    @property
    def refit_rank(self) -> int:
        """How many eigenfunctions a split needs to refit the best filter accurately."""
        rank = len(self.sequence.basis.eigenvalues)
        return min(4 * self.best + 48, rank) if isinstance(self.family, ProjectionFilters) else rank

    def make_features(self, indices: np.ndarray) -> KernelFeatures:
        """The fits of the filters at `indices`, as len(indices) * k functions without intercept."""
        factors = self.family.get_factors(indices)
        filtered = factors[:, :, None] * self.sequence.coefficients[:, None]
        coefficients = self.sequence.express_in_basis(filtered.reshape(len(filtered), -1))
        return self.sequence.basis.features.combine_features(coefficients)

    def compute_scores(self, points: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Their scores at embedded `points`, (len(indices), n, k)."""
        intercept = self.sequence.rows.intercept.astype(np.float32)
        scores = self.make_features(indices)(points)
        shape = len(points), len(indices), len(intercept)
        return scores.reshape(shape).transpose(1, 0, 2) + intercept


def find_best_path(paths: list[FilterPath]) -> FilterPath:
    return paths[np.argmin([path.criterion.min() for path in paths])]


@dataclass(frozen=True)
class FilterSelector:
    """Applies one criterion, to all rows or to a split's training rows."""

    criterion: Criterion
    family: Callable[[np.ndarray], FilterFamily]
    alpha: float
    p: float
    is_classification: bool
    variance: float | None
    """None if it must be estimated."""
    heteroscedastic: bool
    create_rng: Callable[[], np.random.Generator]
    concentrations: dict[float, np.ndarray] = field(default_factory=dict)
    """By sigma, on all rows. They do not depend on the targets, so the splits reuse them."""

    def select(self, sequences: list[SequenceModel]) -> tuple[Noise, list[FilterPath]]:
        """Estimate the noise and evaluate every filter, given one sequence model per bandwidth."""
        rows = sequences[0].rows
        scaling = rows.weights * rows.copies
        profile = scaling if np.ptp(scaling) or rows.copies[0] > 1 else None
        models = [(sequence, self._compute_moments(sequence, profile)) for sequence in sequences]
        noise = self._estimate_noise(models, profile)
        if self.heteroscedastic:
            return noise, [self._compute_path(sequence, noise) for sequence in sequences]
        return noise, [self._compute_path(sequence, noise, moments) for sequence, moments in models]

    def validate_split(
        self,
        bases: list[Eigenbasis],
        served: FilterPath,
        fold: int,
        train: TargetSummary,
        points: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Repeat the selection on one split, and score its embedded validation `points`.

        Returns the scores of `served.candidates` and of the split's own choice. Downdated bases
        select the bandwidth and estimate the noise; only the selected one is decomposed again.
        """
        downdates = [SequenceModel.from_downdate(b, train, b.by_split[fold]) for b in bases]
        # Simulation is too slow to repeat for every bandwidth.
        screener = replace(self, criterion="rhm") if self.criterion == "monte_carlo" else self
        noise, paths = screener.select(downdates)
        screened = find_best_path(paths)

        def refit_path(path: FilterPath) -> FilterPath:
            basis = path.sequence.basis
            sequence = SequenceModel.from_refit(basis, train, basis.by_split[fold], path.refit_rank)
            return self._compute_path(sequence, noise)

        selected = refit_path(screened)
        is_same_basis = screened.sequence.basis is served.sequence.basis
        can_reuse = is_same_basis and screened.refit_rank >= 0.75 * served.refit_rank
        reported = selected if can_reuse else refit_path(served)
        return (
            reported.compute_scores(points, served.candidates),
            selected.compute_scores(points, np.array([selected.best]))[0],
        )

    def simulate_energy(self, sequence: SequenceModel, noise: Noise, draws: int) -> np.ndarray:
        """Draws (draws, filters) of the centred noise energy."""
        family, vectors = self.family(sequence.eigenvalues), sequence.compute_vectors(noise.profile)
        return filters.simulate_energy(family, vectors, noise.support, draws, self.create_rng())

    def compute_hull_penalty(self, moments: NoiseMoments, noise: Noise) -> np.ndarray:
        """alpha Sigma^p of (4.16), in units of eps^2."""
        return self.alpha * moments.compute_deviation(noise.kurtosis) ** self.p

    def _compute_moments(self, sequence: SequenceModel, profile: np.ndarray | None) -> NoiseMoments:
        family, rows = self.family(sequence.eigenvalues), sequence.rows
        if profile is not None:
            vectors = sequence.compute_vectors(profile)
            return NoiseMoments.from_heteroscedastic(family, vectors, rows.sample_fraction)
        sigma = sequence.basis.features.sigma
        concentration = self.concentrations.get(sigma)
        # Nothing is cached if the table's weights are unequal, even where a split's are equal.
        if sequence.to_basis is None or concentration is None:
            sampled = filters.compute_concentration(family, sequence.compute_vectors())
            concentration = sampled * rows.sample_fraction * rows.total_weight
        if sequence.to_basis is None:
            self.concentrations[sigma] = concentration
        rank = len(sequence.eigenvalues)
        return NoiseMoments.from_homoscedastic(family, rank, concentration / rows.total_weight)

    def _estimate_variance(self, sequence: SequenceModel, moments: NoiseMoments) -> float:
        """From the residual after half as many terms as there are distinct rows."""
        rows, n_terms = sequence.rows, max(sequence.rows.n_distinct // 2, 1)
        squares, variances = sequence.squares[:n_terms], moments.variances[:n_terms]
        dof_fraction = 1 - variances.sum() / rows.total_weight
        if dof_fraction * rows.total_weight < 0.1:
            return rows.mean_square
        if self.criterion == "slope":
            return rows.total_weight * filters.estimate_risk_slope(squares, variances)
        return (rows.mean_square - squares.sum()) / dof_fraction

    def _estimate_noise(
        self, models: list[tuple[SequenceModel, NoiseMoments]], profile: np.ndarray | None
    ) -> Noise:
        # The minimum over bandwidths, since signal that a basis misses only adds to the estimate.
        if (variance := self.variance) is None:
            estimate = min(self._estimate_variance(*model) for model in models)
            variance = float(
                np.clip(estimate, _MIN_VARIANCE, 1 if self.is_classification else None)
            )
        if self.is_classification and not self.heteroscedastic:
            kurtosis = min(filters.compute_label_kurtosis(variance), _MAX_KURTOSIS)
            return Noise(variance, kurtosis, filters.make_label_noise(kurtosis), profile)
        # The distribution comes from the residuals of the projection that URE selects.
        risks = [
            _compute_unbiased_risk(ProjectionFilters(model.eigenvalues), model, moments, variance)
            for model, moments in models
        ]
        best = int(np.argmin([risk.min() for risk in risks]))
        pilot, n_terms = models[best][0], int(risks[best].argmin()) + 1
        rows, is_kept = pilot.rows, np.arange(len(pilot.eigenvalues))[:, None] < n_terms
        weighted_fit = pilot.evaluate_at_sample(pilot.coefficients * is_kept)
        residuals = rows.targets - weighted_fit / np.sqrt(rows.weights)[:, None]
        if self.heteroscedastic:
            local = _estimate_local_variance(pilot, n_terms, residuals)
            profile = local * rows.weights * rows.copies
            residuals = residuals / np.sqrt(local)[:, None]
        values = residuals.ravel() if residuals.any() else np.ones(1)
        kurtosis = float(np.mean((values**2 / np.mean(values**2)) ** 2) - 3)
        return Noise(variance, min(kurtosis, _MAX_KURTOSIS), values, profile)

    def _compute_path(
        self, sequence: SequenceModel, noise: Noise, moments: NoiseMoments | None = None
    ) -> FilterPath:
        moments = moments or self._compute_moments(sequence, noise.profile)
        family = self.family(sequence.eigenvalues)
        risk = _compute_unbiased_risk(family, sequence, moments, noise.variance)
        # The slope heuristic doubles the minimal penalty, which is URE with the slope for eps^2.
        penalty = np.zeros(len(risk))
        if self.criterion == "rhm":
            penalty = self.compute_hull_penalty(moments, noise)
        elif self.criterion == "monte_carlo":
            draws = self.simulate_energy(sequence, noise, _PENALTY_DRAWS)
            penalty = (1 + self.alpha) * filters.compute_tail_penalty(draws, moments.variances[0])
        criterion = risk + noise.variance / sequence.rows.total_weight * penalty
        return FilterPath(sequence, family, moments, risk, criterion)


def _compute_unbiased_risk(
    family: FilterFamily, sequence: SequenceModel, moments: NoiseMoments, variance: float
) -> np.ndarray:
    """(A-4), plus the constant that makes it an estimate of the risk."""
    rows, squares = sequence.rows, sequence.squares
    residual = rows.mean_square + family.sum_terms(squares, 2) - 2 * family.sum_terms(squares, 1)
    optimism = 2 * variance / rows.total_weight * family.sum_terms(moments.variances, 1)
    return residual + optimism - variance


def _estimate_local_variance(
    pilot: SequenceModel, n_terms: int, residuals: np.ndarray
) -> np.ndarray:
    """Squared residuals, smoothed by a projection that URE selects, with a weighted mean of 1."""
    weights, vectors = pilot.rows.weights, pilot.compute_vectors()
    leverage = np.sum(vectors[:, :n_terms] ** 2, axis=1) * pilot.rows.sample_fraction
    squared = np.mean(residuals**2, axis=1) / np.maximum(1 - leverage, 0.1) + _MIN_VARIANCE
    excess = (squared / np.average(squared, weights=weights) - 1) * np.sqrt(weights)
    coefficients = excess @ vectors
    count = np.cumsum(np.append(0, 2 * excess**2 @ vectors**2 - coefficients**2)).argmin()
    smooth = vectors[:, :count] @ coefficients[:count] / np.sqrt(weights)
    local = np.maximum(1 + smooth, _MIN_LOCAL_VARIANCE)
    return local / np.average(local, weights=weights)
