"""A failover between two real Redis servers behind one address."""

import time

import pytest
from redis import Redis

from tests.support.api import run_job
from tests.support.cluster import run_redis_server
from tests.support.polling import wait_until
from tests.support.service import ForkedService, find_free_port, run_service
from tests.support.workloads import make_small_job


@pytest.mark.parametrize("is_replicating", [True, False])
def test_service_follows_a_failover(failover_service, is_replicating):
    service, endpoint, servers = failover_service
    (old, _, _), (new, new_socket, new_port) = servers
    model_id = run_job(service.http, make_small_job())["model_id"]
    new.replicaof("127.0.0.1", servers[0][2])
    wait_until(lambda: new.info().get("master_link_status") == "up", 60)

    # Like a changed DNS record, a changed link leaves open connections on the old server.
    new.replicaof("NO", "ONE")
    endpoint.with_suffix(".new").symlink_to(new_socket)
    endpoint.with_suffix(".new").replace(endpoint)
    # A demoted server that replicates nothing would serve stale reads indefinitely.
    old.replicaof("127.0.0.1", new_port if is_replicating else servers[0][2])
    servers.reverse()
    started_at, name = time.monotonic(), f"after-{is_replicating}"

    assert service.http.put(f"/v1/names/{name}", json={"model_id": model_id}).status_code == 200
    wait_until(lambda: service.http.get(f"/v1/models/{name}").status_code == 200)
    run_job(service.http, make_small_job())
    wait_until(lambda: service.http.get("/readyz").status_code == 200)
    print(f"Recovered in {time.monotonic() - started_at:.2f} s")


@pytest.fixture(scope="module")
def failover_service(tmp_path_factory):
    """A service, the link through which it reaches Redis, and the primary and standby servers."""
    ports, endpoint = (
        [find_free_port(), find_free_port()],
        tmp_path_factory.mktemp("link") / "redis",
    )

    def run_server(port):
        options = f"--port {port} --bind 127.0.0.1 --repl-diskless-sync-delay 0".split()
        return run_redis_server(tmp_path_factory.mktemp("redis"), *options)

    with run_server(ports[0]) as (_, first_url), run_server(ports[1]) as (_, second_url):
        servers = [
            (Redis.from_url(url), url.removeprefix("unix://"), port)
            for url, port in zip((first_url, second_url), ports, strict=True)
        ]
        endpoint.symlink_to(servers[0][1])
        with run_service(ForkedService, redis_url=f"unix://{endpoint}", workers=1) as service:
            yield service, endpoint, servers
