"""The operations that the model commands need, in process or from a service."""

from dataclasses import dataclass
from typing import BinaryIO, Protocol

from riskhull.core.result import Evaluation, FitResult, Forecast, Notice, ResultModel
from service.commands.options import Flags
from workers.predictions.files import FileFormat


@dataclass(frozen=True)
class FitOutputs:
    """The files that a fit should write."""

    model: BinaryIO | None
    report: BinaryIO | None


class PredictionSummary(ResultModel):
    n_rows: int
    notices: list[Notice]


class Backend(Protocol):
    """`model` is a file's path in process, and an id or a name for a service."""

    def fit(self, table: BinaryIO, flags: Flags, outputs: FitOutputs) -> FitResult: ...

    def predict(
        self, model: str, table: BinaryIO, flags: Flags, output: BinaryIO, table_format: FileFormat
    ) -> PredictionSummary: ...

    def forecast(self, model: str, table: BinaryIO | None, flags: Flags) -> Forecast: ...

    def evaluate(self, model: str, table: BinaryIO, flags: Flags) -> Evaluation: ...

    def export(self, model: str, output: BinaryIO, model_format: str) -> None: ...
