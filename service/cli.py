"""The `riskhull` command."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.commands.imports import suspend_gc

if TYPE_CHECKING:
    from workers.settings import Settings

app = typer.Typer(
    help="Model selection as a service. Other settings are RISKHULL_* variables and REDIS_URL.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Host = Annotated[str | None, typer.Option(help="A non-loopback host requires an API key.")]
Port = Annotated[int | None, typer.Option(help="The port to listen on.")]
DataDir = Annotated[Path | None, typer.Option(help="Where data sets, jobs and models are stored.")]
Workers = Annotated[
    int | None, typer.Option(help="General workers; one more is reserved for small jobs.")
]


def _load_settings(**options: Any) -> Settings:
    # Jobs run BLAS on one thread, and a larger pool would be rebuilt after every fork.
    # This must be set before NumPy loads, hence the late imports.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from pydantic import ValidationError

    from workers.logs import configure_logging
    from workers.settings import Settings

    configure_logging()
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        first_error = error.errors()[0]
        name = "".join(f"RISKHULL_{part}: ".upper() for part in first_error["loc"][:1])
        message = first_error["msg"].removeprefix("Value error, ")
        raise SystemExit(f"riskhull: {name}{message}") from None


@contextmanager
def _exit_on_error() -> Iterator[None]:
    from workers.backup.archive import BackupError
    from workers.processes.local_redis import StartupError

    try:
        yield
    except (StartupError, BackupError) as error:
        raise SystemExit(f"riskhull: {error}") from None


def _launch_roles(options: dict[str, Any], *, api: bool, workers: bool) -> None:
    settings = _load_settings(**options)
    with suspend_gc():
        from service.commands.launch import launch_service

    with _exit_on_error():
        launch_service(settings, api=api, workers=workers)


def _add_model_command(name: str, summary: str) -> None:
    """Register a command that parses its own flags, since listing them needs slow imports."""
    settings = {"allow_extra_args": True, "ignore_unknown_options": True}

    @app.command(name, help=summary, context_settings=settings, add_help_option=False)
    def run_command(context: typer.Context) -> None:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        with suspend_gc():
            from service.commands.models import run_model_command

        run_model_command(name, context.args)


_add_model_command("fit", "Select and fit a model, and estimate its error.")
_add_model_command("predict", "Predict every row of a table.")
_add_model_command("forecast", "Forecast the next periods of every series.")
_add_model_command("evaluate", "Score a model on labelled rows.")
_add_model_command("export", "Write a model as ONNX, or download a service's model file.")


@app.command()
def serve(
    host: Host = None, port: Port = None, data_dir: DataDir = None, workers: Workers = None
) -> None:
    """Run the API, workers and (without REDIS_URL) a private Redis, until Ctrl-C."""
    options = {"host": host, "port": port, "data_dir": data_dir, "workers": workers}
    _launch_roles(options, api=True, workers=True)


@app.command()
def api(host: Host = None, port: Port = None, data_dir: DataDir = None) -> None:
    """Run the API alone, against REDIS_URL."""
    _launch_roles({"host": host, "port": port, "data_dir": data_dir}, api=True, workers=False)


@app.command()
def worker(data_dir: DataDir = None, workers: Workers = None) -> None:
    """Run workers alone, against REDIS_URL."""
    _launch_roles({"data_dir": data_dir, "workers": workers}, api=False, workers=True)


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.")], data_dir: DataDir = None
) -> None:
    """Save all data sets, jobs, models and names to one file. The service may be running."""
    settings = _load_settings(data_dir=data_dir)
    with suspend_gc():
        from service.commands.backup import run_backup

    with _exit_on_error():
        run_backup(settings, file)


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `riskhull backup`.")],
    data_dir: DataDir = None,
) -> None:
    """Restore the records that the service lacks. The service may be running."""
    settings = _load_settings(data_dir=data_dir)
    with suspend_gc():
        from service.commands.backup import run_restore

    with _exit_on_error():
        run_restore(settings, file)


@app.command()
def keygen(
    webhook: Annotated[
        bool, typer.Option("--webhook", help="Generate a webhook signing secret instead.")
    ] = False,
) -> None:
    """Print a new key for RISKHULL_API_KEYS."""
    if webhook:
        from workers.queue.webhooks import generate_secret

        print(generate_secret())
    else:
        print(f"rk_{secrets.token_urlsafe(32)}")
