"""Small neural networks on piecewise-linear features, bagged over the folds."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.result import Hyperparameters
from riskhull.learners.base import CandidateTask, TaskResult
from riskhull.learners.early_stopping import train_jointly
from riskhull.learners.features import build_basis
from riskhull.learners.target_encoding import find_sparse_columns, fit_encodings
from riskhull.learners.targets import Transform, get_training_target
from riskhull.numerics.losses import compute_total_loss, fit_constant
from riskhull.numerics.mlp import MLPParams, MLPTrainer, predict_batch_margins
from riskhull.numerics.piecewise_linear import write_basis_values
from riskhull.predictors.category_tables import CategoryTables
from riskhull.predictors.network import NetworkPredictor, Perceptron
from riskhull.training.data import TrainingData

N_CHECKPOINTS = 12
MAX_MONITORED_ROWS = 10_000
"""Early stopping monitors a sample of the validation rows."""

_CHUNK_VALUES = 1 << 18
_ENCODING_SCALE = 0.5


class MLPTask(CandidateTask):
    family: ClassVar[str] = "neural network"
    stops_early: ClassVar[bool] = True
    size_params: ClassVar[tuple[str, ...]] = ("n_steps",)

    params: MLPParams
    n_steps: int
    """The length of the learning rate schedule, which has `N_CHECKPOINTS` equal stages."""
    n_segments: int
    transform: Transform = "none"
    last_checkpoint: int = N_CHECKPOINTS

    def get_hyperparameters(self) -> list[Hyperparameters]:
        (values,) = super().get_hyperparameters()
        del values["last_checkpoint"]  # Only a refit sets it.
        return [values]

    def estimate_seconds(self, data: TrainingData) -> float:
        p = len(build_basis(data, None, self.n_segments, "outliers")[0])
        width, batch_size = self.params.width, self.params.batch_size
        per_row = width * (0.05 * p + 0.08 * width + 1.8) + 0.8 * p
        step_seconds = 1e-9 * (batch_size * per_row + 0.8 * width * (p + width) + 3000)
        monitored_batches = min(len(data.y) // 5, MAX_MONITORED_ROWS) / batch_size
        n_steps = self.n_steps + monitored_batches * N_CHECKPOINTS / 4
        return max(len(self.folds), 1) * (1.5e-3 + n_steps * step_seconds)

    def estimate_used_fraction(self, result: TaskResult) -> float:
        return min((result.best_iteration + 2) / N_CHECKPOINTS, 1.0)

    def fit(self, data: TrainingData) -> TaskResult:
        budget = data.runtime.budget.allocate_fraction(self.time_fraction)
        trainers = [_FoldTrainer(self, data, index) for index in range(len(self.folds) or 1)]
        checkpoint = train_jointly(trainers, self.last_checkpoint, budget)
        return self.build_result(data, [trainer.export_fit() for trainer in trainers], checkpoint)

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> Self | None:
        task = super().make_refit_task(data, results)
        return task and task.with_params(last_checkpoint=results[-1].best_iteration)


class _FoldTrainer:
    """One split's network and its inputs."""

    def __init__(self, task: MLPTask, data: TrainingData, index: int) -> None:
        self._task, self._data, self._split = task, data, task.get_splits(data)[index]
        self._target = get_training_target(data, task.transform)
        self._rng = task.create_rng(data, index)
        fold, loss = task.get_statistics_fold(data, index), self._target.loss
        self._basis = build_basis(data, fold, task.n_segments, "outliers")[0]
        train, valid, sparse = self._split.train, self._split.validation, find_sparse_columns(data)
        encodings = fit_encodings(data, train, sparse)
        columns = [column for column, e in zip(sparse, encodings, strict=True) for _ in e.table]
        tables = [_ENCODING_SCALE * table for encoding in encodings for table in encoding.table]
        self._tables = CategoryTables.from_tables(columns, tables, np.float16)
        cross_fitted = [_ENCODING_SCALE * encoding.cross_fitted for encoding in encodings]
        self._encoded = np.vstack([np.empty((0, len(train)), np.float32), *cross_fitted])
        self._y, self._weights = self._target.y[train], data.weights[train].astype(np.float32)
        biases = fit_constant(loss, self._y, self._weights, data.targets.shape[1])
        self._n_inputs = len(self._basis) + len(columns)
        self._trainer = MLPTrainer(self._n_inputs, biases, loss, task.params, self._rng)
        self._monitored = valid[:: 1 + len(valid) // MAX_MONITORED_ROWS]
        self._monitored_inputs = self._build_inputs(self._monitored)
        self._queue, self._step_count = train[:0], 0

    def _build_inputs(self, rows: np.ndarray) -> np.ndarray:
        encoded = self._tables(self._data.encoded.category_codes[rows])
        return np.concatenate(
            [self._basis(self._data.X, rows), encoded, np.ones((1, len(rows)), "f")]
        )

    def _draw_indices(self, count: int) -> np.ndarray:
        """The next `count` indices into the training rows, reshuffled every epoch."""
        while len(self._queue) < count:
            self._queue = np.append(self._queue, self._rng.permutation(len(self._y)))
        indices, self._queue = self._queue[:count], self._queue[count:]
        return indices

    def train_iteration(self) -> float:
        basis = self._basis
        size = self._task.params.batch_size
        X = np.ascontiguousarray(self._data.X)
        n_steps = -(-self._task.n_steps // N_CHECKPOINTS)
        chunk, ema_decay = max(_CHUNK_VALUES // (size * self._n_inputs), 1), 1 - 1 / (1 + n_steps)
        for start in range(0, n_steps, chunk):
            indices = self._draw_indices(min(chunk, n_steps - start) * size).reshape(-1, size)
            batches = np.empty((len(indices), self._n_inputs + 1, size), np.float32)
            rows = self._split.train[indices]
            _write_batches(X, rows, basis.feature_indices, basis.parameters, batches)
            batches[:, len(basis) : -1] = self._encoded[:, indices].transpose(1, 0, 2)
            batches[:, -1] = 1
            # The learning rate is constant for the first half, and then decays linearly.
            progress = (self._step_count + len(indices) / 2) / (n_steps * N_CHECKPOINTS)
            y, weights = self._y[indices], self._weights[indices]
            self._trainer.train_batches(
                batches, y, weights, min(1.0, 2.1 - 2 * progress), ema_decay
            )
            self._step_count += len(indices)
        self._layers = self._trainer.get_layers()
        self._margins = predict_batch_margins(self._layers, self._monitored_inputs)
        y, weights = self._target.y[self._monitored], self._data.weights[self._monitored]
        return compute_total_loss(self._target.loss, self._margins, y, weights)

    def save_checkpoint(self) -> None:
        self._checkpoint = self._layers, self._margins

    def export_fit(self) -> tuple[NetworkPredictor, np.ndarray]:
        (layers, margins), valid, link = self._checkpoint, self._split.validation, self._target.link
        if len(self._monitored) < len(valid):
            blocks = map(self._build_inputs, np.array_split(valid, 1 + len(valid) // 2048))
            margins = np.hstack([predict_batch_margins(layers, inputs) for inputs in blocks])
        layers = [np.ascontiguousarray(layer, np.float16) for layer in layers]
        members = [Perceptron(tables=self._tables, layers=layers)]
        return NetworkPredictor(basis=self._basis, members=members, link=link), link(
            margins.T[None]
        )


@njit(nogil=True, cache=True)
def _write_batches(
    X: np.ndarray, rows: np.ndarray, features: np.ndarray, parameters: np.ndarray, out: np.ndarray
) -> None:
    for step in range(len(rows)):
        write_basis_values(X, rows[step], features, parameters, out[step])
