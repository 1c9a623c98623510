"""Prediction of a table in chunks, so that memory does not grow with the number of rows."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from typing import Any, BinaryIO, NamedTuple

from riskhull.core.result import Notice
from riskhull.inspection.drift import get_drift_notices
from riskhull.model import Model
from riskhull.tables.chunk import Chunk
from workers.predictions.columns import get_prediction_columns
from workers.predictions.files import BLOCK_VALUE_COUNT, FileFormat, open_writer

_MAX_NOTICES_PER_CODE = 3


class BatchSummary(NamedTuple):
    n_rows: int
    notices: list[Notice]


def write_predictions(
    model: Model,
    chunks: Iterable[Chunk],
    files: Mapping[FileFormat, BinaryIO],
    *,
    options: Mapping[str, Any],
    row_numbers: bool = False,
    progress: Callable[[float], None] = lambda fraction: None,
) -> BatchSummary:
    """Write the predictions to each of `files`. `options` are those of `Model.predict`.

    A CSV file has the column `row` only with `row_numbers` or kept columns.
    """
    n_columns = len(model.classes) + len(model.input_names) * bool(options.get("explain"))
    n_rows, fraction, notices = 0, 0.0, _NoticeCollector()
    with ExitStack() as stack:
        writers = {
            name: stack.enter_context(closing(open_writer(file, name)))
            for name, file in files.items()
        }
        for chunk in chunks:
            rows, kept_names = model.parse_rows(chunk.table), chunk.kept.column_names
            chunk_notices = [*rows.notices, *get_drift_notices(model.profile, rows)]
            blocks = rows.split_blocks(BLOCK_VALUE_COUNT // (max(n_columns, 2) + len(kept_names)))
            for index, block in enumerate(blocks):
                progress(fraction + (chunk.fraction - fraction) * index / len(blocks))
                prediction = model.predict_parsed(block, **options)
                # Drift is tested on the whole chunk.
                chunk_notices += [each for each in prediction.notices if each.code != "drift"]
                span = slice(block.rows.start, block.rows.stop)
                numbers = chunk.table.row_numbers[span].tolist()
                kept = {name: chunk.kept[name][span] for name in kept_names}
                for name, writer in writers.items():
                    is_numbered = row_numbers or kept or name == "parquet"
                    writer.write(
                        get_prediction_columns(prediction, numbers if is_numbered else None, kept)
                    )
            notices.add_chunk(chunk, chunk_notices)
            n_rows, fraction = n_rows + len(rows), chunk.fraction
    return BatchSummary(n_rows, notices.get_notices())


class _NoticeCollector:
    """Counts in a message are those of one chunk, so each message names its chunk's rows."""

    def __init__(self) -> None:
        self._chunk_count = 0
        self._spans_by_code: dict[str, dict[str, tuple[int, int]]] = {}

    def add_chunk(self, chunk: Chunk, notices: list[Notice]) -> None:
        self._chunk_count += 1
        numbers = chunk.table.row_numbers
        first, last = (numbers[0], numbers[-1]) if len(numbers) else (0, 0)
        for notice in notices:
            spans = self._spans_by_code.setdefault(notice.code, {})
            if notice.message in spans or len(spans) < _MAX_NOTICES_PER_CODE:
                spans[notice.message] = spans.get(notice.message, (first,))[0], last

    def get_notices(self) -> list[Notice]:
        prefix = "In rows {:,} to {:,}: " if self._chunk_count > 1 else ""
        return [
            Notice(code=code, message=prefix.format(*span) + message)
            for code, spans in self._spans_by_code.items()
            for message, span in spans.items()
        ]
