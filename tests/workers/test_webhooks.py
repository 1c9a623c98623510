"""Webhook delivery to a real HTTP server: isolation, signatures and retry delays."""

import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from pydantic import SecretStr, ValidationError
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.polling import wait_until
from tests.workers.factories import submit_job
from workers.queue import webhook_sender
from workers.queue.webhook_sender import WebhookSender, get_retry_delay_s
from workers.queue.webhooks import generate_secret, get_signing_secret
from workers.settings import Settings
from workers.storage.keys import make_webhook_schedule_key
from workers.storage.migrations import FORMAT_1_WEBHOOKS_KEY, migrate_webhooks


class Receiver(BaseHTTPRequestHandler):
    """The request path is the status code to return, or `hang`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.append((self.path[1:], dict(self.headers), body))
        if self.path == "/hang":
            self.server.released.wait()
        self.send_response(204 if self.path == "/hang" else int(self.path[1:]))
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver(store):
    store.settings.webhook_hosts = ["127.0.0.1"]
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.released = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def is_delivered(store, owner):
    return not store.redis.exists(make_webhook_schedule_key(owner), FORMAT_1_WEBHOOKS_KEY)


def trigger_webhook(jobs, receiver, owner, path):
    url = f"http://127.0.0.1:{receiver.server_port}/{path}"
    return jobs.cancel(submit_job(jobs, owner, webhook_url=url).id)


def test_hanging_receiver_delays_only_its_owner(jobs, store, receiver, monkeypatch):
    monkeypatch.setattr(webhook_sender, "_MAX_IN_FLIGHT_PER_OWNER", 2)
    sender = WebhookSender(store)
    for _ in range(5):
        trigger_webhook(jobs, receiver, "ann", "hang")
    sender.send_due()
    wait_until(lambda: len(receiver.calls) == 2)
    trigger_webhook(jobs, receiver, "bob", 204)
    sender.send_due()
    wait_until(lambda: is_delivered(store, "bob"))
    assert [path for path, _, _ in receiver.calls] == ["hang", "hang", "204"]
    receiver.released.set()
    wait_until(lambda: sender.send_due() or is_delivered(store, "ann"))
    assert len(receiver.calls) == 6


def test_delivery_is_signed_with_owner_and_shared_secrets(jobs, store, receiver):
    store.settings.webhook_secret = SecretStr(shared := generate_secret())
    job = trigger_webhook(jobs, receiver, "ann", 410)
    # The delivery starts in format 1's schedule.
    store.redis.rename(make_webhook_schedule_key("ann"), FORMAT_1_WEBHOOKS_KEY)
    migrate_webhooks(store.redis)
    sender = WebhookSender(store)
    wait_until(lambda: sender.send_due() or receiver.calls)
    [(_, headers, body)] = receiver.calls
    for secret in (shared, get_signing_secret(store, "ann")):
        assert Webhook(secret).verify(body, headers)["id"] == job.id
    with pytest.raises(WebhookVerificationError):
        Webhook(get_signing_secret(store, "bob")).verify(body, headers)
    wait_until(lambda: is_delivered(store, "ann"))


@pytest.mark.parametrize(
    ("status", "retry_after", "delay_s"),
    [
        (410, "", None),
        (204, "5", None),
        (500, "", 2),
        (429, "120", 120),
        (503, "0", 2),
        (503, "soon", 2),
        (503, "9" * 400, 28_800),
    ],
)
def test_retry_delay_depends_on_response(status, retry_after, delay_s):
    response = httpx.Response(status, headers={"Retry-After": retry_after})
    delays = {get_retry_delay_s(2, response) for _ in range(50)}
    if delay_s is None:
        assert delays == {None}
    else:
        assert len(delays) == 50 and delay_s <= min(delays) and max(delays) <= 1.25 * delay_s


def test_retry_after_date_and_attempt_limit():
    date = formatdate(time.time() + 3_600, usegmt=True)
    assert 3_000 < get_retry_delay_s(1, httpx.Response(503, headers={"Retry-After": date})) <= 4_500
    assert get_retry_delay_s(9, None) >= 28_800 and get_retry_delay_s(10, None) is None


@pytest.mark.parametrize("secret", ["whsec_YWI=", "whsec_" + "A" * 100, "not base64 é"])
def test_invalid_secret_is_rejected(secret):
    with pytest.raises(ValidationError, match="keygen --webhook"):
        Settings(webhook_secret=secret)
