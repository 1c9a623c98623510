"""The JSON records in Redis. Encoded field names are part of the stored format."""

import re
import secrets
import time
from importlib.metadata import version
from typing import Any, ClassVar, Literal

from msgspec import Struct, field

from api_schemas.base import JobStatus, PromotionPolicy

QueueName = Literal["small", "large"]

RISKHULL_VERSION = version("riskhull")
_SMALL_DATASET_BYTES = 2**18


def make_id_prefix(prefix: str, timestamp: float) -> str:
    """Ids sort by creation time, which pagination and retention rely on."""
    return f"{prefix}_{int(timestamp * 1e6):014x}"


def get_id_timestamp(record_id: str) -> float:
    return int(record_id.partition("_")[2][:14], 16) / 1e6


class RecordFilter(Struct, kw_only=True):
    """The filters of a list of jobs or models. None disables a filter."""

    name: str | None = None
    target: str | None = None
    status: str | None = None
    tag: list[str] | None = None
    search: str | None = None


class Record(Struct, kw_only=True):
    """The base of data set, model and job records."""

    prefix: ClassVar[str]
    noun: ClassVar[str]

    format: Literal[1, 2] = 2
    id: str
    owner: str
    created_at: float
    n_bytes: int = 0
    """The size of its blobs, which counts against the owner's quota."""

    @classmethod
    def generate_id(cls) -> str:
        return make_id_prefix(cls.prefix, time.time()) + secrets.token_hex(6)

    @property
    def blobs(self) -> list[str]:
        raise NotImplementedError

    def matches(self, filters: RecordFilter) -> bool:
        """Return whether the record passes the list filters."""
        return True


class DatasetRecord(Record, kw_only=True):
    """A stored table."""

    prefix = "data"
    noun = "data set"

    format: Literal[1] = 1
    n_rows: int
    n_columns: int
    filename: str | None = None
    sha256: str | None = None
    """None if an earlier release stored the table, without its source file."""
    read_options: dict[str, Any] = {}
    """The read options that the user set."""
    used_read_options: dict[str, Any] = {}
    """All read options, including the detected ones."""

    @property
    def is_small(self) -> bool:
        """Whether loading the table takes no more than a few milliseconds."""
        return self.n_bytes <= _SMALL_DATASET_BYTES

    @property
    def source_blob(self) -> str:
        """The uploaded file, which batch jobs read in chunks and copy kept values from."""
        return f"datasets/{self.id}.source"

    @property
    def table_blob(self) -> str:
        return f"datasets/{self.id}.table"

    @property
    def description_blob(self) -> str:
        return f"datasets/{self.id}.json"

    @property
    def blobs(self) -> list[str]:
        source = [self.source_blob] if self.sha256 else []
        return [self.table_blob, self.description_blob, *source]


class LineageRecord(Record, kw_only=True):
    """The origin of a job, which its model inherits."""

    tags: dict[str, str] = {}
    filename: str | None = None
    n_rows: int | None = None
    dataset_sha256: str | None = None
    riskhull_version: str | None = None
    request: dict[str, Any] | None = None
    """Every option, with the value that was used."""
    read_options: dict[str, Any] = {}
    """The read options that the user set, which a refit repeats."""

    def get_lineage(self) -> dict[str, Any]:
        names = LineageRecord.__struct_fields__[len(Record.__struct_fields__) :]
        return {name: getattr(self, name) for name in names}

    def _matches_text(self, filters: RecordFilter, *searchable: str | None) -> bool:
        tags = {f"{key}:{value}" for key, value in self.tags.items()}
        text = " ".join(filter(None, (self.id, self.filename, *searchable, *tags))).casefold()
        words = (filters.search or "").casefold().split()
        return tags.issuperset(filters.tag or ()) and all(word in text for word in words)


class ModelRecord(LineageRecord, kw_only=True):
    """A fitted model's metadata."""

    prefix = "model"
    noun = "model"

    job_id: str
    method: str
    task: Literal["classification", "regression"]
    target: str | None = None
    risk_estimate: dict[str, Any] | None = None
    names: list[str] = []
    """Its current names, oldest first. A named model cannot be deleted."""
    former_names: list[str] = []

    @property
    def name(self) -> str | None:
        return self.names[-1] if self.names else None

    @property
    def file_stem(self) -> str:
        """A name for downloads, in characters that are safe in a header and a path."""
        target = re.sub(r"[^A-Za-z0-9_]+", "-", self.target or "")[:40].strip("-") or "model"
        return self.name or f"{target}-{self.id[-6:]}"

    def matches(self, filters: RecordFilter) -> bool:
        names = *self.names, *self.former_names
        return (
            filters.name in (None, *names)
            and filters.target in (None, self.target)
            and filters.status in (None, "succeeded")
            and self._matches_text(filters, self.target, self.method, *names)
        )

    @property
    def blob(self) -> str:
        return get_model_blob(self.id)

    @property
    def blobs(self) -> list[str]:
        return [self.blob]


def get_model_blob(model_id: str) -> str:
    return f"models/{model_id}.model"


class JobRecord(LineageRecord, kw_only=True):
    """A job's request and state."""

    prefix = "job"
    noun = "job"

    kind: Literal["fit", "predict"] = "fit"
    method: str
    specs: list[dict[str, Any]] = []
    """The name and options of each method to fit. Several methods make a comparison."""
    options: dict[str, Any]
    """The options that all methods of a fit share, or those of a prediction."""
    dataset_id: str | None
    """None if the rows were sent inline and are stored in `input_blob`."""
    target: str
    model_id: str | None = None
    """The model to predict with, or the one that a fit has produced."""
    queue_name: QueueName = field(name="lane")
    memory_mb: int
    """The memory budget for planning the fit, on whichever machine it runs."""
    name: str | None = None
    """The name to assign to the fitted model, subject to `promote`."""
    promote: PromotionPolicy = "always"
    has_schema: bool = False
    """Whether it is a refit, which keeps its model's schema in `schema_blob`."""
    keep: list[str] = []
    row_numbers: bool = False
    output_url: str | None = None
    webhook_url: str | None = None
    request_id: str | None = None

    status: JobStatus = "queued"
    entry_id: str = field(name="ticket", default="")
    """The current queue entry. It is a fencing token: only that entry's run may update the job."""
    worker: str | None = None
    attempts: int = 0
    run_id: str | None = None
    """Unique per run, so that runs never write the same blob. It becomes the fitted model's id."""
    fraction: float = 0.0
    stage: str = "queued"
    started_at: float | None = None
    finished_at: float | None = None
    error: dict[str, Any] | None = None
    risk_estimate: dict[str, Any] | None = None
    has_predictions: bool = False
    """Whether a fit has stored its out-of-fold predictions in `predictions_blob`."""
    has_parquet: bool = False
    webhook_attempts: int = 0

    def matches(self, filters: RecordFilter) -> bool:
        return (
            filters.name in (None, self.name)
            and filters.target in (None, self.target)
            and filters.status in (None, self.status)
            and self._matches_text(filters, self.target, self.method, self.name)
        )

    @property
    def is_finished(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def has_report(self) -> bool:
        return (self.kind, self.status) == ("fit", "succeeded")

    def is_running(self, entry_id: str) -> bool:
        """Return whether the run of `entry_id` is the job's current run."""
        return (self.status, self.entry_id) == ("running", entry_id)

    @property
    def input_blob(self) -> str:
        return f"inputs/{self.id}.table"

    @property
    def schema_blob(self) -> str:
        return f"inputs/{self.id}.schema"

    @property
    def dependency_ids(self) -> list[str]:
        """The records that cannot be deleted until this job finishes."""
        record_ids = [self.dataset_id, self.model_id if self.kind == "predict" else None]
        return [record_id for record_id in record_ids if record_id]

    @property
    def result_blob(self) -> str:
        return f"results/{self.run_id}.json"

    @property
    def predictions_blob(self) -> str:
        return f"predictions/{self.run_id}.csv"

    @property
    def parquet_blob(self) -> str:
        return f"predictions/{self.run_id}.parquet"

    @property
    def run_blobs(self) -> list[str]:
        if self.run_id is None:
            return []
        output = get_model_blob(self.run_id) if self.kind == "fit" else self.parquet_blob
        return [self.result_blob, self.predictions_blob, output]

    @property
    def blobs(self) -> list[str]:
        if self.status == "succeeded":
            has_csv = self.has_predictions or self.kind == "predict"
            optional = [self.predictions_blob] * has_csv + [self.parquet_blob] * self.has_parquet
            return [self.result_blob, *optional]
        if self.is_finished:
            return []
        return [self.input_blob] * (not self.dataset_id) + [self.schema_blob] * self.has_schema


_RECORD_TYPES: dict[str, type[Record]] = {
    record_type.prefix: record_type for record_type in (DatasetRecord, JobRecord, ModelRecord)
}
_ID_PATTERN = re.compile(rf"({'|'.join(_RECORD_TYPES)})_[0-9a-f]{{26}}")


def get_record_type(text: str) -> type[Record] | None:
    """Return the record type whose id pattern matches `text`, if any."""
    match = _ID_PATTERN.fullmatch(text)
    return _RECORD_TYPES[match[1]] if match else None


class NameAssignment(Struct, kw_only=True):
    """An entry in a name's history."""

    model_id: str
    moved_at: float
    job_id: str | None


class NameRecord(Struct, kw_only=True):
    """A name. The first entry of `history` is its current model."""

    format: Literal[1] = 1
    owner: str
    name: str
    history: list[NameAssignment] = []
    """Newest first."""

    @property
    def model_id(self) -> str | None:
        return self.history[0].model_id if self.history else None
