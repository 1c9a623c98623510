"""Runs the model commands on a service, through its HTTP API."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx

from api_schemas import models
from api_schemas.problems import MEDIA_TYPE
from riskhull.core.errors import InputError
from riskhull.core.result import Evaluation, FitResult, Forecast
from riskhull.io.options import ReadOptions
from service.commands.backend import FitOutputs, PredictionSummary
from service.commands.options import Flags
from service.commands.progress import ProgressCallback
from workers.predictions.files import MEDIA_TYPES, FileFormat

# A request may wait for a compute process, and then work for up to 300 s.
_TIMEOUT = httpx.Timeout(900, connect=10)
_CLEANUP_TIMEOUT_S = 5
_ASYNC_HEADERS = {"Prefer": "respond-async"}


@contextmanager
def connect_backend(
    url: str, api_key: str | None, progress: ProgressCallback
) -> Iterator[RemoteBackend]:
    if not url.lower().startswith(("http://", "https://")):
        raise InputError(f"--url must start with http:// or https://, but got {url!r}.")
    api_key = (api_key or "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise InputError("The API key has characters that no key has. Check --api-key.")
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    hooks = {"response": [_raise_for_problem]}
    try:
        with httpx.Client(
            base_url=url, headers=headers, timeout=_TIMEOUT, event_hooks=hooks
        ) as http:
            yield RemoteBackend(http, progress)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise InputError(f"The request to the service at --url failed: {error}") from None


def _raise_for_problem(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    if not response.headers.get("content-type", "").startswith(MEDIA_TYPE):
        status = f"{response.status_code} {response.reason_phrase}"
        raise InputError(f"{response.url.path} answered {status}. Check --url.")
    hint = " Set RISKHULL_API_KEY or --api-key." if response.status_code == 401 else ""
    raise InputError(response.json()["detail"] + hint)


@dataclass(frozen=True)
class RemoteBackend:
    http: httpx.Client
    progress: ProgressCallback

    def fit(self, table: BinaryIO, flags: Flags, outputs: FitOutputs) -> FitResult:
        from api_schemas.jobs import JobResult  # Slow to import, and only `fit` needs it.

        job = self._wait_for_job(self._upload("v1/fit", table, flags, _ASYNC_HEADERS))
        if outputs.model:
            self.export(job["model_id"], outputs.model, "riskhull")
        if outputs.report:
            self._download(f"v1/jobs/{job['id']}/report", outputs.report)
        return JobResult.model_validate(job["result"])

    def predict(
        self, model: str, table: BinaryIO, flags: Flags, output: BinaryIO, table_format: FileFormat
    ) -> PredictionSummary:
        """Use a batch job, which has no limit on the size of its response."""
        path = _get_model_path(model)
        self._request("GET", path)  # Fail before a long upload if the model does not exist.
        read_options = {name: flags[name] for name in flags.keys() & ReadOptions.model_fields}
        request = {name: value for name, value in flags.items() if name not in read_options}
        with ExitStack() as cleanup:
            request["dataset_id"] = self._upload("v1/datasets", table, read_options)["id"]
            cleanup.callback(self._clean_up, "DELETE", f"v1/datasets/{request['dataset_id']}")
            job = self._request("POST", f"{path}/batch", json=request, headers=_ASYNC_HEADERS)
            cleanup.callback(self._clean_up, "DELETE", f"v1/jobs/{job['id']}")
            job, headers = self._wait_for_job(job), {"Accept": MEDIA_TYPES[table_format]}
            self._download(f"v1/jobs/{job['id']}/predictions", output, headers=headers)
        return PredictionSummary.model_validate(job["predictions"])

    def forecast(self, model: str, table: BinaryIO | None, flags: Flags) -> Forecast:
        response = self._upload(f"{_get_model_path(model)}/forecast", table, flags)
        return models.Forecast.model_validate(response)

    def evaluate(self, model: str, table: BinaryIO, flags: Flags) -> Evaluation:
        response = self._upload(f"{_get_model_path(model)}/evaluate", table, flags)
        return models.Evaluation.model_validate(response)

    def export(self, model: str, output: BinaryIO, model_format: str) -> None:
        self._download(f"{_get_model_path(model)}/export", output, params={"format": model_format})

    def _request(self, method: str, path: str, **options: Any) -> Any:
        response = self.http.request(method, path, **options)
        if not response.headers.get("content-type", "").startswith("application/json"):
            raise InputError(f"{response.url.path} did not answer with JSON. Check --url.")
        return response.json()

    def _upload(
        self, path: str, table: BinaryIO | None, flags: Flags, headers: dict[str, str] | None = None
    ) -> Any:
        self.progress(0, "uploading")
        return self._request("POST", path, content=table, params=flags, headers=headers)

    def _download(self, path: str, output: BinaryIO, **options: Any) -> None:
        with self.http.stream("GET", path, **options) as response:
            output.writelines(response.iter_bytes())

    def _wait_for_job(self, job: dict[str, Any]) -> dict[str, Any]:
        """Return the job once it has succeeded. An interrupt cancels it."""
        path = f"v1/jobs/{job['id']}"
        poll = partial(self._request, "GET", path, headers={"Prefer": "wait=1"})
        try:
            while job["status"] in ("queued", "running"):
                self.progress(job["progress"]["fraction"], job["progress"]["stage"])
                job = poll()
        except KeyboardInterrupt:
            self._clean_up("POST", f"{path}/cancel")
            raise
        except httpx.HTTPError as error:
            raise InputError(f"Lost the connection while job {job['id']} ran: {error}") from None
        if job["status"] != "succeeded":
            detail = job["error"]["detail"] if job["error"] else ""
            raise InputError(f"Job {job['id']} ended as {job['status']}. {detail}".rstrip())
        return job

    def _clean_up(self, method: str, path: str) -> None:
        # A failure here must not replace the command's own result or error.
        with suppress(InputError, httpx.HTTPError):
            self.http.request(method, path, timeout=_CLEANUP_TIMEOUT_S)


def _get_model_path(model: str) -> str:
    if "/" in model or not model.strip("."):
        raise InputError(f"With --url, MODEL is an id or a name, but got {model!r}.")
    return f"v1/models/{quote(model)}"
