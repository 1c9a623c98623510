"""A real Redis that is frozen, full or misconfigured, and a mock S3 with transient errors."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from redis import OutOfMemoryError, RedisError, TimeoutError

from api_schemas.problems import ProblemError
from tests.support.cluster import run_redis_server
from tests.workers.factories import add_dataset, add_model, complete_job, start_job, submit_job
from workers.errors import convert_storage_error
from workers.processes import redis_checks
from workers.processes.local_redis import StartupError
from workers.processes.redis_checks import check_durable, wait_for_redis
from workers.queue.jobs import NameChange
from workers.queue.maintenance import LostJobMonitor
from workers.readiness import check_job_readiness, check_prediction_readiness
from workers.storage.blobs import BlobRefusedError, BlobStoreError, open_blob_store, remote
from workers.storage.names import NameRegistry
from workers.storage.records import DatasetRecord, JobRecord, ModelRecord
from workers.storage.redis_client import connect


def test_only_one_thread_probes_frozen_redis(redis, store):
    def get_error(_):
        with pytest.raises(RedisError) as raised:
            store.find(JobRecord, "any")
        return raised.value

    redis[0].send_signal(signal.SIGSTOP)
    problem = convert_storage_error(get_error(0), store.settings).problem
    assert "Redis does not answer" in problem.detail
    with ThreadPoolExecutor(4) as pool:
        assert sum(isinstance(error, TimeoutError) for error in pool.map(get_error, range(4))) == 1
    redis[0].send_signal(signal.SIGCONT)
    assert store.find(JobRecord, "any") is None


def test_full_redis_is_reported_and_allows_deletion(jobs, store, tmp_path):
    dataset, model, queued = add_dataset(store), add_model(jobs), submit_job(jobs)
    running, names = start_job(jobs, submit_job(jobs, name="b")), NameRegistry(store)
    names.assign("ann", "a", model.id)
    store.redis.config_set("maxmemory", 1)
    with pytest.raises(OutOfMemoryError) as raised:
        submit_job(jobs)
    problem = convert_storage_error(raised.value, store.settings).problem
    assert problem.status == 507 and "maxmemory" in problem.detail
    assert "maxmemory" in check_job_readiness(jobs) and check_prediction_readiness(store) is None
    wait_for_redis(store.settings.redis_url, "")
    with pytest.raises(OutOfMemoryError):
        LostJobMonitor(jobs).requeue_lost_jobs()

    new_model = complete_job(jobs, running, NameChange(None, promoted=True))
    assert names.resolve("ann", "b").id == new_model.id
    assert jobs.cancel(queued.id).status == "canceled"
    for name in "ab":
        names.delete("ann", name)
    store.delete(DatasetRecord, dataset.id)
    for record_type in (JobRecord, ModelRecord):
        for record in store.iter_records(record_type):
            store.delete(record_type, record.id)
    store.garbage.collect()
    assert not list(tmp_path.glob("blobs/*/*")) and store.redis.get("riskhull:usage:ann") == b"0"


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("~* +@all resetchannels", "channel"),
        ("~riskhull:* &* +@all", "key"),
        ("~* &* +@all -@scripting", "eval"),
        ("~riskhull:* ~rq:* &riskhull:* +@all -@dangerous +info", None),
    ],
)
def test_missing_acl_permission_is_rejected(store, rules, cause):
    store.redis.execute_command("ACL", "SETUSER", "riskhull", "on", ">secret", *rules.split())
    url = store.settings.redis_url.replace("//", "//riskhull:secret@")
    if cause is None:
        wait_for_redis(url, "")
        url, cause = url.replace("secret", "wrong"), "password"
    with pytest.raises(StartupError, match=cause):
        wait_for_redis(url, "")
    assert store.redis.dbsize() == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--cluster-enabled yes --cluster-port 0", "cluster"),
        ("--min-replicas-to-write 1", "replicas"),
    ],
)
def test_unsupported_server_mode_is_rejected(tmp_path, options, cause):
    with (
        run_redis_server(tmp_path, *options.split()) as (_, url),
        pytest.raises(StartupError, match=cause),
    ):
        wait_for_redis(url, "")


def test_old_version_and_invalid_url_are_rejected(redis, monkeypatch):
    monkeypatch.setattr(redis_checks, "_MIN_VERSION", (99, 0))
    for url, cause in ((redis[1], "RQ needs"), ("localhost:6379", "REDIS_URL cannot be read")):
        with pytest.raises(StartupError, match=cause):
            wait_for_redis(url, "")


def test_non_durable_redis_logs_warning(store, caplog):
    check_durable(store.redis)
    assert "It needs: appendfsync always." in caplog.text
    caplog.clear()
    store.redis.config_set("appendfsync", "always")
    check_durable(store.redis)
    assert not caplog.text


def test_durability_is_checked_without_config_permission(store, caplog):
    rules = "~riskhull:* ~rq:* &riskhull:* +@all -@dangerous +info"
    store.redis.execute_command("ACL", "SETUSER", "riskhull", "on", ">secret", *rules.split())
    url = store.settings.redis_url.replace("//", "//riskhull:secret@")
    store.redis.config_set("appendonly", "no")
    with connect(url, retry_timeout_s=0) as client:
        check_durable(client)
        assert "It needs: appendonly yes." in caplog.text
        store.redis.config_set("maxmemory-policy", "allkeys-lru")
        with pytest.raises(StartupError, match="allkeys-lru"):
            check_durable(client)


class FaultyS3(BaseHTTPRequestHandler):
    """Injects the server's `faults` in order, then serves `content` for every object."""

    protocol_version = "HTTP/1.1"

    def handle_request(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.header_names = {name.lower() for name in self.headers}
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault in ("hang", "disconnect"):
            time.sleep(1.5 * (fault == "hang"))
            self.close_connection = True
            return
        status, code = fault or (200, None)
        body = f"<Error><Code>{code}</Code></Error>".encode() if code else b"content"
        body = b"" if self.command == "PUT" and not code else body
        self.send_response(status)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_DELETE = handle_request

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def s3():
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), FaultyS3) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "dummy")
        patch.setattr(remote, "_MIN_SOCKET_TIMEOUT_S", 1)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "fault",
    [(500, "InternalError"), (503, "ServiceUnavailable"), (502, None), "disconnect", "hang"],
)
def test_transient_s3_error_is_retried(s3, fault):
    store = open_blob_store("s3://bucket/blobs", retry_timeout_s=8)
    s3.faults = [fault]
    store.write("models/a", b"content")
    for read in (store.read, lambda name: b"".join(store.stream(name))):
        assert not s3.faults
        s3.faults = [fault] * (fault != "hang")
        assert read("models/a") == b"content"


def test_persistent_s3_error_reports_cause(s3):
    store = open_blob_store("s3://bucket/blobs", retry_timeout_s=0.2)
    for fault, cause in (
        ((500, "InternalError"), "does not answer"),
        ((403, "AccessDenied"), "credentials"),
        ((404, "NoSuchBucket"), "bucket"),
    ):
        s3.faults = [fault] * 9
        with pytest.raises(BlobStoreError, match=cause):
            store.write("models/a", b"content")
    s3.faults = [(404, "NoSuchKey")] * 9
    with pytest.raises(FileNotFoundError):
        store.read("models/a")


@pytest.mark.parametrize(
    ("fault", "error_type"),
    [
        ((400, "InvalidArgument"), BlobRefusedError),
        ((501, "NotImplemented"), BlobRefusedError),
        ((507, "XMinioStorageFull"), ProblemError),
    ],
)
def test_s3_refusal_is_named_and_not_retried(s3, fault, error_type):
    s3.faults = [fault] * 2
    with pytest.raises(error_type, match=fault[1]):
        open_blob_store("s3://bucket/blobs", retry_timeout_s=8).write("models/a", b"content")
    assert s3.faults == [fault]
    assert not any("checksum" in name for name in s3.header_names)
