"""`riskhull fit`, `predict`, `forecast`, `evaluate` and `export`."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from pydantic import BaseModel

from api_schemas.models import EvaluateQuery, ForecastQuery, PredictQuery
from api_schemas.problems import ProblemError
from riskhull.core.errors import InputError
from riskhull.core.result import Evaluation, FitResult, Forecast
from service.commands.backend import Backend, FitOutputs, PredictionSummary
from service.commands.files import (
    STANDARD_STREAM,
    check_distinct_paths,
    get_table_format,
    open_input,
    open_output,
)
from service.commands.imports import suspend_gc
from service.commands.options import ApiKey, CommonFlags, Flags, Url, add_schema_flags
from service.commands.progress import show_progress
from workers.predictions.files import format_forecast

ModelArgument = Annotated[str, typer.Argument(help="A model file or, with --url, an id or a name.")]
TableArgument = Annotated[Path, typer.Argument(help="A table in any format; - is standard input.")]
TableOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A .csv or .parquet file. By default, CSV is printed."),
]


def fit(
    file: TableArgument,
    *,
    target: Annotated[str, typer.Option(help="The column to predict.")],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            help="The model file. With --url, a word without a dot or a slash is the model's name.",
        ),
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Also write the HTML report here.")] = None,
    common: CommonFlags,
    flags: Flags,
) -> None:
    """Select and fit a model, and estimate its error."""
    from service.commands.summaries import summarize_fit

    flags = {"target": target, "filename": None if file == STANDARD_STREAM else file.name} | flags
    if common.url and output and not any(character in output for character in "./"):
        if flags.setdefault("name", output) != output:
            raise InputError(f"--output {output} and --name {flags['name']} both name the model.")
        output = None
    paths = [None if output is None else Path(output), report]
    if STANDARD_STREAM in paths:
        raise InputError("--output and --report must be files, because the summary is printed.")
    check_distinct_paths([file], paths)
    with ExitStack() as stack:
        outputs = FitOutputs(*(stack.enter_context(open_output(p)) if p else None for p in paths))
        with open_input(file) as table, _open_backend(common) as backend:
            result = backend.fit(table, {k: v for k, v in flags.items() if v is not None}, outputs)
    lines = summarize_fit(result)
    if model_id := getattr(result, "model_id", None):
        lines.append(f"Model id: {model_id}")
    if decision := getattr(result, "promotion", None):
        outcome = "now points at this model" if decision.promoted else "was not reassigned"
        lines.append(f"The name {decision.name} {outcome}. {decision.reason}")
    lines += [f"Wrote {path}." for path in paths if path]
    if not common.url and output is None:
        lines.append("The model was not saved. Set --output to save it.")
    _print_result(result, lines, common.as_json)


def predict(
    model: ModelArgument,
    file: TableArgument,
    *,
    output: TableOutput = None,
    common: CommonFlags,
    flags: Flags,
) -> None:
    """Predict every row of a table."""
    output = output or STANDARD_STREAM
    if common.as_json and output == STANDARD_STREAM:
        raise InputError("--json prints a summary, so the predictions need --output FILE.")
    table_format = get_table_format(output)
    check_distinct_paths([file, None if common.url else Path(model)], [output])
    with (
        open_input(file) as table,
        open_output(output) as output_file,
        _open_backend(common) as backend,
    ):
        summary = backend.predict(model, table, flags, output_file, table_format)
    _print_result(summary, _describe_output(summary.n_rows, "predictions", output), common.as_json)


def forecast(
    model: ModelArgument,
    file: Annotated[
        Path | None, typer.Argument(help="Rows that extend the history, or give future covariates.")
    ] = None,
    *,
    output: TableOutput = None,
    common: CommonFlags,
    flags: Flags,
) -> None:
    """Forecast the next periods of every series."""
    if common.as_json and output == STANDARD_STREAM:
        raise InputError("--json and --output - cannot both use standard output.")
    output = output or (None if common.as_json else STANDARD_STREAM)
    table_format = get_table_format(output or STANDARD_STREAM)
    check_distinct_paths([file, None if common.url else Path(model)], [output])
    with ExitStack() as stack:
        table = stack.enter_context(open_input(file)) if file else None
        output_file = output and stack.enter_context(open_output(output))
        with _open_backend(common) as backend:
            result = backend.forecast(model, table, flags)
        if output_file:
            output_file.write(format_forecast(result, table_format))
    _print_result(
        result, _describe_output(len(result.forecasts), "forecasts", output), common.as_json
    )


def evaluate(
    model: ModelArgument,
    file: TableArgument,
    *,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the result here, as JSON.")
    ] = None,
    common: CommonFlags,
    flags: Flags,
) -> None:
    """Score a model on labelled rows that it was not trained on."""
    from service.commands.summaries import summarize_evaluation

    if output == STANDARD_STREAM:
        output, common = None, replace(common, as_json=True)
    models = [] if common.url else [Path(name) for name in (model, flags.get("against")) if name]
    check_distinct_paths([file, *models], [output])
    with open_input(file) as table, ExitStack() as stack:
        output_file = output and stack.enter_context(open_output(output))
        with _open_backend(common) as backend:
            result = backend.evaluate(model, table, flags)
        if output_file:
            output_file.write(f"{result.model_dump_json()}\n".encode())
    _print_result(result, summarize_evaluation(result), common.as_json)


def export(
    model: ModelArgument,
    *,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write.")],
    model_format: Annotated[
        Literal["onnx", "riskhull"] | None,
        typer.Option("--format", help="By default, onnx if --output ends with .onnx."),
    ] = None,
    url: Url = None,
    api_key: ApiKey = None,
) -> None:
    """Write a model as ONNX, or download a service's model file."""
    default_format = "onnx" if output.suffix.lower() == ".onnx" else "riskhull"
    check_distinct_paths([None if url else Path(model)], [output])
    common = CommonFlags(url=url, api_key=api_key, quiet=True)
    with open_output(output) as output_file, _open_backend(common) as backend:
        backend.export(model, output_file, model_format or default_format)


def run_model_command(name: str, arguments: list[str]) -> None:
    """Parse the `arguments` of one command and run it. Bad input exits with a message."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command(name)(_build_command(name))
    # Like Ctrl-C, SIGTERM must delete incomplete files and cancel a service's job.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name=f"riskhull {name}")
    except (InputError, ProblemError) as error:
        raise SystemExit(f"riskhull: {error}") from None
    except OSError as error:
        path = f"{error.filename}: " if error.filename else ""
        raise SystemExit(f"riskhull: {path}{error.strerror or error}") from None


def _build_command(name: str) -> Callable[..., None]:
    if name == "export":
        return export
    if name == "fit":
        # Importing every method takes seconds, so the other commands must not do it.
        with suspend_gc():
            from api_schemas.jobs import FitQuery
            from api_schemas.methods import METHOD_SCHEMAS

        schemas: dict[str, type[BaseModel]] = {"Job": FitQuery}
        schemas |= {f"Method {method}": schema for method, schema in METHOD_SCHEMAS.items()}
        return add_schema_flags(fit, schemas)
    commands: dict[str, tuple[Callable[..., None], type[BaseModel]]] = {
        "predict": (predict, PredictQuery),
        "forecast": (forecast, ForecastQuery),
        "evaluate": (evaluate, EvaluateQuery),
    }
    command, schema = commands[name]
    return add_schema_flags(command, {"Options": schema})


@contextmanager
def _open_backend(common: CommonFlags) -> Iterator[Backend]:
    with show_progress(quiet=common.quiet) as progress:
        if common.url is None:
            with suspend_gc():
                from service.commands.local_backend import LocalBackend

            yield LocalBackend(progress)
        else:
            from service.commands.remote_backend import connect_backend

            with connect_backend(common.url, common.api_key, progress) as backend:
                yield backend


def _describe_output(row_count: int, noun: str, output: Path | None) -> list[str]:
    return [] if output == STANDARD_STREAM else [f"Wrote {row_count:,} {noun} to {output}."]


def _print_result(
    result: FitResult | PredictionSummary | Forecast | Evaluation, lines: list[str], as_json: bool
) -> None:
    if as_json:
        print(result.model_dump_json())
        return
    for notice in result.notices:
        print(f"Notice: {notice.message}", file=sys.stderr)
    for line in lines:
        print(line)
