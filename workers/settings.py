"""Every setting of the service, read from `RISKHULL_*` variables and `REDIS_URL`."""

import base64
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import limits
from pydantic import BeforeValidator, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from riskhull.core.limits import MAX_BYTES, MB
from riskhull.core.runtime import count_available_cores, get_default_memory_mb


def _split_at_commas(value: object) -> object:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


CommaSeparated = BeforeValidator(_split_at_commas)
S3Prefix = Annotated[str, Field(pattern=r"^(.+=)?s3://[^/]+(/.*)?$")]

LOCAL_OWNER = "local"
"""The owner of everything in a service without keys."""


def make_named_owner(key_name: str) -> str:
    return f"name-{key_name}"


class Settings(BaseSettings):
    """docs/operations.md describes each one."""

    model_config = SettingsConfigDict(
        env_prefix="RISKHULL_",
        env_ignore_empty=True,
        validate_by_name=True,
        hide_input_in_errors=True,
    )

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=1, le=65535)
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*/?$")
    data_dir: Path = Path("riskhull-data")
    redis_url: str | None = Field(None, validation_alias="REDIS_URL", repr=False)
    blob_url: str | None = Field(None, repr=False)

    api_keys: Annotated[list[SecretStr], NoDecode, CommaSeparated] = []
    rate_limit: str | None = None
    storage_limit_mb: float = Field(100_000, gt=0)
    max_unfinished_jobs: int = Field(1_000, ge=1)
    max_upload_mb: float = Field(MAX_BYTES / MB, gt=0, le=MAX_BYTES / MB)
    max_json_mb: float = Field(256, gt=0)
    max_reply_mb: float = Field(512, gt=0)
    request_memory_mb: int = Field(
        default_factory=lambda: max(1_024, get_default_memory_mb()), ge=1
    )
    request_timeout_s: float = Field(300, gt=0)
    model_cache_mb: float = Field(1_024, ge=0)
    disk_reserve_mb: float = Field(64, ge=0)
    retention_days: float | None = Field(None, gt=0, le=10_000)

    workers: int = Field(default_factory=lambda: max(2, count_available_cores() // 4), ge=1)
    job_threads: int = Field(default_factory=count_available_cores, ge=1)
    job_memory_mb: int = Field(default_factory=get_default_memory_mb, ge=1)
    job_timeout_s: float = Field(3_600, gt=0)
    max_attempts: int = Field(3, ge=1)
    worker_timeout_s: float = Field(8, ge=3)
    shutdown_grace_s: float = Field(3, ge=0)

    s3_read_prefixes: Annotated[list[S3Prefix], NoDecode, CommaSeparated] = []
    s3_write_prefixes: Annotated[list[S3Prefix], NoDecode, CommaSeparated] = []

    webhook_hosts: Annotated[list[str], NoDecode, CommaSeparated] = []
    webhook_secret: SecretStr | None = None

    @field_validator("rate_limit")
    @classmethod
    def _validate_rate_limit(cls, rate: str | None) -> str | None:
        if rate is not None:
            limits.parse(rate)
        return rate

    @field_validator("webhook_secret")
    @classmethod
    def _validate_webhook_secret(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is not None:
            encoded = secret.get_secret_value().removeprefix("whsec_")
            with suppress(ValueError):
                # The sizes are those of Standard Webhooks, whose libraries need no padding.
                if 24 <= len(base64.b64decode(encoded + "==")) <= 64:
                    return secret
            raise ValueError("it must be 24 to 64 bytes in base64: use `riskhull keygen --webhook`")
        return None
