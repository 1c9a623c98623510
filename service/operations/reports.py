"""The HTML report of a fit job."""

from fastapi import Response
from fastapi.responses import HTMLResponse

from api_schemas.jobs import JobResult
from api_schemas.problems import ProblemError
from riskhull.model import Model
from riskhull.report import Provenance, render_report
from service.compute.context import Context
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.responses import build_job_response

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; "
    "sandbox allow-downloads"
)


def load_report_inputs(
    context: Context, job: JobRecord, root_url: str
) -> tuple[JobResult, Model, Provenance]:
    response = build_job_response(context.store, job)
    assert response.result is not None
    record = context.store.find(ModelRecord, response.result.model_id)
    if record is None:
        raise ProblemError("conflict", "The report needs the job's model, which has been deleted.")
    ids = {"Job": job.id, "Model": record.id}
    links = {
        "Predict": f"{root_url}models/{record.id}",
        "Download the model": f"{root_url}v1/models/{record.id}/export",
    }
    if response.result.diagnostics.forecast is not None:
        links = {"Forecast": f"{root_url}models/{record.id}/forecast", **links}
    links["Manage"] = f"{root_url}models/{record.id}/names"
    if job.has_predictions:
        links["Out-of-fold predictions"] = f"{root_url}v1/jobs/{job.id}/predictions"
    if job.dataset_id is not None:
        ids["Table"] = job.dataset_id
        if context.store.find(DatasetRecord, job.dataset_id):
            links["Fit again"] = f"{root_url}tables/{job.dataset_id}?job={job.id}"
    provenance = Provenance(
        response.finished_at,
        ids,
        links,
        response.result.promotion,
        filename=response.filename,
        dataset_sha256=response.dataset_sha256,
        riskhull_version=response.riskhull_version,
        tags=response.tags or {},
        request=response.request,
    )
    return response.result, context.load_model(record), provenance


def render_standalone_report(context: Context, job: JobRecord, root_url: str) -> Response:
    result, model, provenance = load_report_inputs(context, job, root_url)
    provenance.links["All jobs"] = f"{root_url}jobs"
    page = render_report(result, model, provenance)
    return HTMLResponse(page, headers={"Content-Security-Policy": _CONTENT_SECURITY_POLICY})
