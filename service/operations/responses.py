"""JSON responses for stored data sets, jobs, models and names."""

from collections.abc import Callable
from typing import Any

import pydantic_core
from fastapi import Response
from pydantic import BaseModel

from api_schemas.base import PageQuery
from api_schemas.datasets import DatasetPage
from api_schemas.jobs import Job, JobPage, JobSummary
from api_schemas.models import ModelInfo, ModelPage, ModelSummary
from api_schemas.names import NamePage
from service.compute.context import Context
from workers.storage import responses
from workers.storage.names import NameRegistry
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.store import Store


def make_json_response(content: BaseModel, *, exclude_none: bool = False) -> Response:
    """NaN and Infinity are serialized as null."""
    body = pydantic_core.to_json(content, exclude_none=exclude_none, inf_nan_mode="null")
    return Response(body, media_type="application/json")


def respond_with_json(
    context: Context, body: bytes, operation: Callable[..., BaseModel], *args: Any
) -> Response:
    """Serialize an operation's result in its compute process."""
    return make_json_response(operation(context, body, *args))


def _prefix_urls[Item: JobSummary | ModelSummary](item: Item, root_path: str) -> Item:
    if item.report_url is not None:
        item.report_url = root_path + item.report_url
    if isinstance(item, Job) and item.predictions is not None:
        item.predictions.url = root_path + item.predictions.url
    return item


def make_job_response(store: Store, job: JobRecord, root_path: str) -> Response:
    """Reads a blob only if the job has succeeded, so it is otherwise safe in the API process."""
    return make_json_response(_prefix_urls(responses.build_job_response(store, job), root_path))


def get_job(context: Context, job: JobRecord) -> Response:
    return make_job_response(context.store, job, context.root_path)


def get_dataset(context: Context, dataset: DatasetRecord) -> Response:
    return make_json_response(responses.build_dataset_response(context.store, dataset))


def get_model(context: Context, record: ModelRecord) -> Response:
    model = context.load_model(record)
    # Read the record through the store, which fills in the fields that older formats lack.
    record = context.store.get(ModelRecord, record.id, context.owner)
    (summary,) = responses.build_model_summaries(context.store, [record])
    fields = dict(summary, target=model.target.name, request=record.request)
    info = ModelInfo(
        **fields,
        feature_names=model.input_names,
        export_formats=model.export_formats,
        stores_training_rows=model.stores_training_rows,
        classes=model.classes or None,
    )
    return make_json_response(_prefix_urls(info, context.root_path))


def list_datasets(context: Context, query: PageQuery) -> Response:
    records, cursor = context.store.list_page(DatasetRecord, context.owner, **dict(query))
    items = list(map(responses.build_dataset_summary, records))
    return make_json_response(DatasetPage(items=items, next_cursor=cursor))


def list_jobs(context: Context, query: PageQuery) -> Response:
    records, cursor = context.store.list_page(JobRecord, context.owner, **dict(query))
    items = [_prefix_urls(responses.build_job_summary(job), context.root_path) for job in records]
    return make_json_response(JobPage(items=items, next_cursor=cursor))


def list_models(context: Context, query: PageQuery) -> Response:
    records, cursor = context.store.list_page(ModelRecord, context.owner, **dict(query))
    summaries = responses.build_model_summaries(context.store, records)
    items = [_prefix_urls(summary, context.root_path) for summary in summaries]
    return make_json_response(ModelPage(items=items, next_cursor=cursor))


def list_names(context: Context, query: PageQuery) -> Response:
    names, cursor = NameRegistry(context.store).list_page(context.owner, **dict(query))
    return make_json_response(NamePage(items=names, next_cursor=cursor))
