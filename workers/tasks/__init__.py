"""The functions that queue entries name. Entries outlive releases, so their names are fixed."""

import logging
from typing import Any

from redis import RedisError

from api_schemas.problems import ProblemError
from riskhull.core.errors import InputError, ModelFileError
from workers.errors import convert_input_error, convert_storage_error, make_out_of_memory_error
from workers.logs import log_event
from workers.queue.distributed_fit import run_bundle
from workers.queue.runs import Run, current_run
from workers.storage.blobs import BlobRefusedError, BlobStoreError
from workers.tasks.batch import predict_dataset
from workers.tasks.fitting import fit_model


class TaskFailedError(Exception):
    """Reports a failure to RQ, which stores the message. The cause's may contain user data."""


def run_job(job_id: str) -> None:
    """Run the job that the worker has claimed, and record any failure in it."""
    run = current_run.get()
    try:
        return fit_model(run) if run.record.kind == "fit" else predict_dataset(run)
    except (RedisError, BlobStoreError) as error:
        log_event("job storage unavailable", level=logging.WARNING, exc_info=True, job_id=job_id)
        failure = convert_storage_error(error, run.jobs.store.settings)
        if isinstance(error, BlobRefusedError):
            run.jobs.fail(run.record, failure)
        else:
            run.jobs.requeue(run.record, crashed=True, last_error=failure)
    except Exception as error:
        failure = _convert_error(run, error)
        run.jobs.fail(run.record, failure)
    raise TaskFailedError(failure.problem.type)


def run_fit_tasks(job_id: str, entry_id: str, *bundle: Any) -> None:
    """Run a bundle. On failure the fit reruns its tasks, and reports any error that recurs."""
    try:
        return run_bundle(current_run.get(), *bundle)
    except Exception:
        log_event("fit tasks failed", level=logging.WARNING, exc_info=True, job_id=job_id)
    raise TaskFailedError


def _convert_error(run: Run, error: Exception) -> ProblemError:
    match error:
        case ProblemError():
            return error
        case ModelFileError():
            return ProblemError("conflict", str(error))
        case InputError():
            return convert_input_error(error)
        case MemoryError():
            return make_out_of_memory_error(run.jobs.store.settings)
    log_event("job raised", level=logging.ERROR, exc_info=True, job_id=run.record.id)
    return ProblemError("internal", "The job failed. The log has its traceback under the job id.")
