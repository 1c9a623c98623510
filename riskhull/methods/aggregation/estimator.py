"""The `aggregation` estimator: its options, splits and oracle bound."""

import math
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from riskhull.bounds.base import make_bound, make_iid_assumption
from riskhull.core.errors import InputError
from riskhull.core.options import Grid, Task
from riskhull.core.result import Bound, Hyperparameters
from riskhull.ensemble.exponential_weights import uses_zero_one_loss
from riskhull.methods.aggregation import grids
from riskhull.methods.aggregation.fitting import (
    ROWS_PER_PARTITION,
    AggregateConfig,
    estimate_aggregate_cost,
    fit_aggregate,
    fit_local_aggregates,
)
from riskhull.methods.landmarks import fit_kernel_space
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.splitters import Split, Splitter
from riskhull.numerics.kernels import KernelName, compute_median_distance
from riskhull.pipeline.estimator import Estimator
from riskhull.predictors.kernel import KernelSpace
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import OutOfFoldScores, Selection

_MAX_EXACT_ROWS = 6000
_MAX_CANDIDATES = 1024


@dataclass(kw_only=True, repr=False, eq=False)
class SVMAggregation(Estimator):
    """Support vector machines over a grid, weighted by their votes on validation rows."""

    name: ClassVar[str] = "aggregation"
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    warm_up_options: ClassVar[tuple[dict[str, Any], ...]] = ({}, {"preset": "thesis"})

    preset: Annotated[
        Literal["adaptive", "thesis"],
        Field(
            description="`adaptive` scales its grid to the data. "
            "`thesis` is the published procedure, which is less accurate."
        ),
    ] = "adaptive"
    kernel: Annotated[
        KernelName, Field(description="The `thesis` preset takes `laplace` or `gaussian`.")
    ] = "laplace"
    grid: Annotated[
        Literal["power", "logarithmic"],
        Field(
            description="How the `thesis` preset's grid grows with the rows. `logarithmic` is "
            "the far smaller grid of the thesis's Remark 2.9."
        ),
    ] = "power"
    splits: Annotated[
        Annotated[int, Field(ge=1, le=20)] | None,
        Field(description="Splits to average over: 5 when absent, or 1 under `thesis`."),
    ] = None
    temperature: Annotated[
        float, Field(ge=0, le=1e6, description="Higher puts more weight on the best candidates.")
    ] = 1.0
    sigmas: Annotated[
        Grid | None, Field(description="Inverse bandwidths, in place of the preset's.")
    ] = None
    alphas: Annotated[
        Grid | None, Field(description="Penalties on the squared norm, in place of the preset's.")
    ] = None

    def get_max_rows(self) -> int:
        return _MAX_EXACT_ROWS if self.preset == "thesis" else super().get_max_rows()

    @property
    def _n_splits(self) -> int:
        return self.splits or (1 if self.preset == "thesis" else 5)

    def infer_defaults(self, prepared: PreparedTable) -> dict[str, Any]:
        return {"splits": self._n_splits}

    def is_standardized(self) -> bool:
        return self.preset != "thesis" if self.standardize is None else self.standardize

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        (n, d, k), n_splits = shape, self._n_splits
        n_validation = grids.get_thesis_validation_size(n)
        n_candidates = len(self._make_grid(n, n_validation, d))
        n_scores = n_splits * n_validation if self.preset == "thesis" else n
        score_bytes = n_candidates * n_scores * (12 * k + 16)
        if n <= _MAX_EXACT_ROWS:
            cost = estimate_aggregate_cost(shape, n_candidates, n_splits)
            return replace(cost, shared_bytes=cost.shared_bytes + score_bytes)
        cost = estimate_aggregate_cost(
            shape._replace(n_rows=ROWS_PER_PARTITION), n_candidates, n_splits
        )
        return ResourceCost(
            shared_bytes=score_bytes + n * (20 * d + 20 * k + 12 * n_splits),
            thread_bytes=cost.shared_bytes + cost.thread_bytes,
            min_seconds=cost.min_seconds * n / ROWS_PER_PARTITION,
        )

    def _make_grid(
        self, n_train: int, n_validation: int, d: int, median_distance: float = 1.0
    ) -> grids.CandidateGrid:
        if self.preset == "thesis":
            is_logarithmic = self.grid == "logarithmic"
            default = grids.make_thesis_grid(
                self.kernel, n_validation, d, logarithmic=is_logarithmic
            )
        else:
            default = grids.make_adaptive_grid(self.kernel, median_distance, n_train)
        sigmas = list(dict.fromkeys(self.sigmas or default.sigmas))
        alphas = sorted(set(self.alphas), reverse=True) if self.alphas else default.alphas
        return replace(default, sigmas=sigmas, alphas=alphas)

    def check_fit(self, prepared: PreparedTable) -> None:
        if self.preset == "thesis" and self.kernel not in ("laplace", "gaussian"):
            raise InputError(
                "The `thesis` preset requires `kernel` to be `laplace` or `gaussian`. "
                f"Use the `adaptive` preset for `{self.kernel}`.",
                field="kernel",
            )
        if self.preset == "thesis" and prepared.metric.metric != "error_rate":
            raise InputError(
                "The `thesis` preset votes by signs, so it cannot select by "
                f"`{prepared.metric.metric}`, only by `error_rate`. Use the `adaptive` preset, "
                "or the method `auto`.",
                field="metric",
            )
        if self.grid == "logarithmic" and self.preset != "thesis":
            raise InputError(
                "The `logarithmic` grid requires `preset=thesis`. Set it, or omit `grid`.",
                field="grid",
            )
        n_candidates = len(self.sigmas or [0]) * len(self.alphas or [0])
        if n_candidates > _MAX_CANDIDATES:
            raise InputError(
                f"`sigmas` by `alphas` gives {n_candidates} candidates, above {_MAX_CANDIDATES}.",
                field="sigmas",
            )

    def make_splits(self, splitter: Splitter) -> list[Split]:
        n, n_splits = splitter.n_rows, self._n_splits
        if self.preset == "adaptive":
            if n_splits == 1:
                return [splitter.make_holdout_split(max(1, n // 5), "validation")]
            return splitter.make_folds(n_splits)
        n_validation = grids.get_thesis_validation_size(n)
        if n_splits == 1 or not splitter.is_iid:
            return splitter.make_holdout_splits(n_validation, "validation", n_splits)
        # A quarter of the rows are in no validation set, so that the encoder can be fitted on them.
        pool = splitter.create_rng("validation pool").permutation(n)[max(1, n // 4) :]
        samples = [
            splitter.create_rng("validation", i).permutation(pool)[:n_validation]
            for i in range(n_splits)
        ]
        return [Split(np.setdiff1d(np.arange(n), rows), np.sort(rows)) for rows in samples]

    def fit_encoder(self, prepared: PreparedTable, splits: list[Split]) -> TableEncoder:
        if self.preset == "adaptive":
            return super().fit_encoder(prepared, splits)
        table = prepared.table
        if prepared.splitter.is_iid and prepared.folds is None:
            validation_rows = np.concatenate([split.validation for split in splits])
            table = table.take(np.setdiff1d(splits[0].train, validation_rows))
        return TableEncoder.fit(table, prepared.schema, standardize=self.is_standardized())

    def select_candidates(self, data: TrainingData) -> Selection:
        is_thesis, (n, d) = self.preset == "thesis", data.X.shape
        train, n_validation = data.splits[0].train, len(data.splits[0].validation)
        # A partitioned model cannot vote; `get_max_rows` keeps the `thesis` preset exact.
        is_exact = is_thesis or n <= _MAX_EXACT_ROWS
        if is_thesis:
            space = KernelSpace.fit_centered(data.X[train])
            grid = self._make_grid(len(train), n_validation, d)
        else:
            sample = data.X[:: max(1, n // _MAX_EXACT_ROWS)]
            space = fit_kernel_space(sample, data.features)
            n_train = math.ceil(len(train) * (1 if is_exact else ROWS_PER_PARTITION / n))
            grid = self._make_grid(n_train, n_validation, d, compute_median_distance(space(sample)))
        config = AggregateConfig(
            space=space, grid=grid, temperature=self.temperature, votes=is_thesis
        )
        fit = fit_aggregate(data, config) if is_exact else fit_local_aggregates(data, config)

        candidates: list[Hyperparameters] = [
            {"kernel": self.kernel, "sigma": sigma, "alpha": alpha}
            for sigma, alpha in product(grid.sigmas, grid.alphas)
        ]
        # Class weights may be computed from all labels, including the validation rows'.
        is_independent = self._uses_thesis_splits(data) and uses_zero_one_loss(data)
        kept = slice(None) if fit.is_solved.all() else fit.is_solved
        return Selection(
            predictors=[fit.predictor],
            candidates=list(compress(candidates, fit.is_solved)),
            weights=fit.weights[kept],
            out_of_fold=OutOfFoldScores.from_folds(
                [split.validation for split in data.splits], fit.scores[kept], fit.cross_fitted
            ),
            holdout_scores=None if data.holdout is None else fit.holdout_scores[kept],
            n_pruned=int(np.sum(~fit.is_solved)),
            candidates_independent=is_independent,
            keep_threshold=is_thesis and uses_zero_one_loss(data),
            bounds=[self._make_oracle_bound(data, int(fit.is_solved.sum()), is_independent)],
            details={
                "preset": self.preset,
                "splits": len(data.splits),
                "validation_rows": n_validation,
                "temperature": self.temperature,
                "duality_gap": fit.duality_gap,
                "approximation": "none" if is_exact else "local cells",
            },
        )

    def _uses_thesis_splits(self, data: TrainingData) -> bool:
        """Whether the splits are the preset's own, whose validation rows the encoder never saw."""
        if self.preset != "thesis" or not data.splitter.is_iid:
            return False
        expected_splits = self.make_splits(data.splitter)
        return len(expected_splits) == len(data.splits) and all(
            np.array_equal(expected.validation, actual.validation)
            for expected, actual in zip(expected_splits, data.splits, strict=True)
        )

    def _make_oracle_bound(
        self, data: TrainingData, n_candidates: int, is_independent: bool
    ) -> Bound:
        """The terms of (2.23). Its constant C and the margin exponent q are unknown."""
        log_size, n_validation = math.log(n_candidates), len(data.splits[0].validation)
        serves_signs = self.preset == "thesis" and uses_zero_one_loss(data)
        return make_bound(
            "aggregation_oracle",
            "Expected excess risk of the vote: at most factor * (2 * the best candidate's "
            "+ C * n2^(-(q + 1) / (q + 2)) * log_term).",
            value=None,
            guarantee="up_to_constants",
            applies_to="served_model" if serves_signs else "idealised_estimator",
            assumptions={
                **make_iid_assumption(data.splitter.is_iid),
                "The margin condition (2.10) holds for some q > 0.": None,
                "There are two classes.": data.n_classes == 2,
                "Candidates vote by their signs.": self.preset == "thesis",
                "There are at least two candidates.": n_candidates > 1,
                "No candidate depends on the validation rows, even through the encoder or a "
                "median distance.": is_independent,
                "The weights are those of (2.15): error counts on rows of equal weight, at "
                "temperature 1, over the whole table.": (
                    uses_zero_one_loss(data)
                    and self.temperature == 1
                    and not data.is_weighted
                    and len(data.y) <= _MAX_EXACT_ROWS
                ),
            },
            terms={
                "M": n_candidates,
                "n2": n_validation,
                "factor": 1 + 2 * log_size**-0.25 if n_candidates > 1 else None,
                "log_term": log_size**1.75,
                "rate_without_margin": n_validation**-0.5,
                "rate_with_hard_margin": 1 / n_validation,
            },
        )
