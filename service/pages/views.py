"""The pages of tables, jobs and lists. They load stored data, so they run in a compute process."""

import csv
import io
from itertools import islice

from fastapi import Response
from pydantic import BaseModel, Field

from api_schemas.base import Id
from api_schemas.datasets import DatasetQuery
from api_schemas.methods import describe_methods
from riskhull.methods import DEFAULT_METHOD
from riskhull.report import build_report_context
from service.compute.context import Context
from service.operations.datasets import load_dataset, store_dataset
from service.operations.reports import load_report_inputs
from service.pages.controls import AUTO_CONTROLS, COLUMN_ROLES, JOB_CONTROLS
from service.pages.fit_form import fill_fit_form, list_named_columns
from service.pages.forms import parse_upload
from service.pages.preview import preview_column
from service.pages.rendering import PageRenderer
from workers.storage import responses
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord

_N_RECENT_JOBS, _ITEMS_PER_PAGE = 5, 50
_PREVIEW_ROWS, _PREVIEW_COLUMNS, _PREVIEW_BYTES = 20, 12, 2**17
# A wider table lists only its first and last columns, and those that the form's values name.
_MAX_LISTED_COLUMNS = 400


class ListQuery(BaseModel):
    """An empty `search` does not filter."""

    search: str = Field("", max_length=1_000)
    cursor: Id | None = None


def store_upload(context: Context, body: bytes, content_type: str) -> DatasetRecord:
    """Store a multipart form's `file` as a data set. Its other fields are read options."""
    upload = parse_upload(body, content_type)
    return store_dataset(context, upload.require_file(), upload.parse_query(DatasetQuery), None)


def render_start(context: Context, renderer: PageRenderer) -> Response:
    jobs, _ = context.store.list_page(JobRecord, context.owner, cursor=None, limit=_N_RECENT_JOBS)
    return renderer.render("start.html", jobs=list(map(responses.build_job_summary, jobs)))


def render_table(
    context: Context, renderer: PageRenderer, record: DatasetRecord, job: JobRecord | None
) -> Response:
    """Render a data set's preview and the fit form, filled in with the choices of `job`."""
    dataset = responses.build_dataset_response(context.store, record)
    table, half = load_dataset(context, record), _MAX_LISTED_COLUMNS // 2
    values = {"method": [DEFAULT_METHOD]} if job is None else fill_fit_form(job, table)
    listed = {*table.names[:half], *table.names[-half:], *list_named_columns(values)}
    return renderer.render(
        "table.html",
        dataset=dataset,
        columns=[
            preview_column(column, info)
            for column, info in zip(table.columns, dataset.columns, strict=True)
            if column.name in listed
        ],
        job=job,
        values=values,
        job_controls=JOB_CONTROLS,
        auto_controls=AUTO_CONTROLS,
        column_roles=COLUMN_ROLES,
        methods=describe_methods().items,
    )


def render_job_list(context: Context, renderer: PageRenderer, query: ListQuery) -> Response:
    records, cursor = _search_records(context, JobRecord, query)
    jobs = list(map(responses.build_job_summary, records))
    return renderer.render("list.html", noun="job", items=jobs, query=query, cursor=cursor)


def render_model_list(context: Context, renderer: PageRenderer, query: ListQuery) -> Response:
    records, cursor = _search_records(context, ModelRecord, query)
    models = responses.build_model_summaries(context.store, records)
    return renderer.render("list.html", noun="model", items=models, query=query, cursor=cursor)


def _search_records[R: (JobRecord, ModelRecord)](
    context: Context, record_type: type[R], query: ListQuery
) -> tuple[list[R], str | None]:
    return context.store.list_page(
        record_type,
        context.owner,
        cursor=query.cursor,
        limit=_ITEMS_PER_PAGE,
        search=query.search.strip() or None,
    )


def render_report(context: Context, renderer: PageRenderer, job: JobRecord) -> Response:
    inputs = load_report_inputs(context, job, renderer.root_url)
    return renderer.render("fit.html", **build_report_context(*inputs))


def render_predictions(context: Context, renderer: PageRenderer, job: JobRecord) -> Response:
    """Render the first rows of a batch job's output."""
    head = next(context.store.stream_blob(job, job.predictions_blob), b"")[:_PREVIEW_BYTES]
    complete_lines = head[: head.rfind(b"\n") + 1].decode()
    lines = list(islice(csv.reader(io.StringIO(complete_lines)), 1 + _PREVIEW_ROWS)) or [[]]
    header, *rows = [line[:_PREVIEW_COLUMNS] for line in lines]
    has_classes = any(name.startswith("probability_") for name in lines[0])
    number_names = ("low", "high", "base", *([] if has_classes else ["prediction"]))
    return renderer.render(
        "predictions.html",
        job=responses.build_job_response(context.store, job),
        header=header,
        n_columns=len(lines[0]),
        rows=rows,
        is_number=[
            name in number_names or name.startswith(("probability_", "contribution_"))
            for name in header
        ],
        coverage=job.options.get("coverage"),
    )
