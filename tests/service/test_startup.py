import re
from pathlib import Path

import psutil
import pytest
import yaml
from typer.testing import CliRunner

from service.cli import app
from service.commands.backup import run_backup
from service.commands.launch import launch_service
from workers.backup.archive import BackupError, open_backup
from workers.processes.local_redis import StartupError, lock_local_redis
from workers.settings import Settings

ROOT = Path(__file__).parents[2]


def test_non_loopback_host_requires_a_key():
    with pytest.raises(StartupError, match="riskhull keygen"):
        launch_service(Settings(host="0.0.0.0", api_keys=[]), api=True, workers=True)


def test_port_and_data_directory_conflicts_name_the_option(service):
    with pytest.raises(StartupError, match="--port"):
        launch_service(Settings(port=service.port), api=True, workers=True)
    with pytest.raises(StartupError, match="--data-dir"), lock_local_redis(service.data_dir):
        pass


def test_idle_supervisor_uses_little_cpu(service):
    assert psutil.Process(service.pid).cpu_percent(interval=0.5) < 20


def test_backup_finds_a_running_service_by_data_directory(service, tmp_path):
    dataset = service.http.post("/v1/datasets", content="a,b\n1,2\n").json()["id"]
    with pytest.raises(BackupError, match="No service"):
        run_backup(Settings(data_dir=tmp_path, redis_url=None), file := tmp_path / "backup.zip")
    run_backup(Settings(data_dir=service.data_dir, redis_url=None), file)
    with open_backup(file) as backup:
        assert dataset in [record.id for record in backup.snapshot.datasets]


def test_single_role_requires_redis_url():
    with pytest.raises(StartupError, match="REDIS_URL"):
        launch_service(Settings(redis_url=None), api=False, workers=True)


def test_keygen_output_is_valid_in_settings():
    secret = CliRunner().invoke(app, ["keygen", "--webhook"]).output.strip()
    assert Settings(webhook_hosts="hooks.test", webhook_secret=secret).webhook_hosts
    assert CliRunner().invoke(app, ["keygen"]).output != CliRunner().invoke(app, ["keygen"]).output


def test_compose_publishes_only_the_api_and_requires_a_key():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert ":?" in services["api"]["environment"]["RISKHULL_API_KEYS"]
    assert all("healthcheck" in service for service in services.values())


def test_compose_forwards_every_setting():
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    passed = {name.removeprefix("RISKHULL_").lower() for name in services["api"]["environment"]}
    assert set(Settings.model_fields) - passed == {"host", "port", "data_dir"}
    assert "aws_session_token" in passed
    assert {*services["api"]["environment"]} - {*services["worker"]["environment"]} == {
        "RISKHULL_API_KEYS"
    }


def test_docs_list_every_setting():
    docs = (ROOT / "docs" / "operations.md").read_text()
    listed = {name.lower() for name in re.findall(r"^\| `(?:RISKHULL_)?([A-Z0-9_]+)`", docs, re.M)}
    assert listed == {*Settings.model_fields, "text_embeddings"}  # The library reads that one.
