"""`riskhull fit`, `predict`, `forecast`, `evaluate` and `export`, in process and on a service."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import riskhull
from service.cli import app

ROOT = Path(__file__).parents[2]
CHURN, SALES = (str(ROOT / "examples" / name) for name in ("churn.csv", "sales.csv"))
FIT = ["fit", "train.csv", "--target", "churned", "--method", "dyadic"]


@pytest.fixture(autouse=True)
def _work_in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    frame = pl.read_csv(CHURN)
    frame[:300].write_csv("train.csv")
    frame[300:].with_columns(code=pl.Series([f"{i:04}" for i in range(100)])).write_csv("new.csv")
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(params=["in process", "service"])
def flags(request):
    return ["--url", request.getfixturevalue("service").url] if request.param == "service" else []


def run_command(*arguments, exit_code=0, **options):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False, **options)
    assert result.exit_code == exit_code, result.output
    return result


def get_error_message(*arguments):
    return str(run_command(*arguments, exit_code=1).exception)


def test_fit_predict_evaluate_and_export(flags):
    options = ["--costs", '{"yes": {"no": 2}}', "--ignore", "age", "--ignore", "plan"]
    fit = run_command(*FIT, *options, "--output", "cli-churn", "--report", "report.html", *flags)
    assert "Fitted dyadic on 300 rows" in fit.stdout and "%" in fit.stderr
    assert "churned" in Path("report.html").read_text("utf-8")
    for name in ("copy.model", "copy.onnx"):
        run_command("export", "cli-churn", "--output", name, *flags)
    model = riskhull.load("copy.model")
    assert Path("copy.onnx").read_bytes() == model.to_onnx()
    assert model.metric.metric == "cost" and not {"age", "plan"} & set(model.encoder.columns)

    table = riskhull.read_table("new.csv")
    expected, predict = model.predict(table), ["predict", "cli-churn", "new.csv", *flags]
    summary = run_command(*predict, "--output", "out.parquet", "--keep", "code", "--json")
    assert json.loads(summary.stdout)["n_rows"] == 100
    frame = pl.read_parquet("out.parquet")
    assert frame["prediction"].to_list() == expected.predictions and frame["code"][7] == "0007"
    printed = pl.read_csv(run_command(*predict, "--coverage", "0.9").stdout_bytes)
    assert printed.columns == ["prediction", "probability_no", "probability_yes", "set"]
    np.testing.assert_allclose(printed[:, 1:3], expected.probabilities)

    evaluate = ["evaluate", "cli-churn", "new.csv", "--metric", "auc", "--by", "region", *flags]
    assert "'region' = 'north'" in run_command(*evaluate, "--output", "score.json").stdout
    risk = json.loads(Path("score.json").read_text())["risk_estimate"]
    assert risk == model.evaluate(table, metric="auc").risk_estimate.model_dump()
    compared = run_command("evaluate", "cli-churn", "new.csv", "--against", "cli-churn", *flags)
    assert "Against the reference: undecided" in compared.stdout


def test_forecast(flags):
    options = ["--target", "loaves", "--horizon", "3", "--preset", "fast", "--json"]
    options += ["--ignore", "on_offer", "--past-columns", "temperature"]
    result = json.loads(run_command("fit", SALES, *options, "-o", "a.model", *flags).stdout)
    expected = riskhull.load("a.model").forecast(horizon=2, coverage=0.8).forecasts
    command = ["forecast", result.get("model_id", "a.model"), "--horizon=2", "--coverage=0.8"]
    assert json.loads(run_command(*command, "--json", *flags).stdout)["forecasts"] == expected
    assert "2 forecasts" in run_command(*command, "--output", "out.csv", *flags).stdout
    assert pl.read_csv("out.csv")["high"].to_list() == [each["high"] for each in expected]


def test_bad_input_has_a_message_and_leaves_the_output_unchanged(flags):
    run_command(*FIT, "--output", "cli-errors", *flags)
    Path("out.csv").write_text("earlier")
    Path("other.csv").write_text("a,b\n1,2\n")
    names, predict = sorted(Path().iterdir()), ["predict", "cli-errors"]
    for arguments, message in [
        (["fit", "absent.csv", "--target", "churned"], "absent.csv: No such file"),
        (["fit", "train.csv", "--target", "chruned"], "chruned"),
        ([*FIT, "--holdout", "2"], "holdout"),
        ([*FIT, "--kernel", "gaussian"], "kernel"),
        ([*FIT, "--report", "absent/report.html"], "existing directory"),
        (["predict", "absent", "new.csv"], "There is no model"),
        ([*predict, "other.csv"], "needs the column"),
        ([*predict, "new.csv", "--keep", "absent"], "absent"),
        ([*predict, "new.csv", "--coverage", "high"], "coverage"),
        ([*predict, "out.csv"], "already uses"),
        (["forecast", "cli-errors"], "forecast"),
        (["evaluate", "cli-errors", "other.csv"], "column"),
    ]:
        assert message in get_error_message(*arguments, "--output", "out.csv", *flags), arguments
        assert Path("out.csv").read_text() == "earlier" and sorted(Path().iterdir()) == names


def test_usage_errors_and_help():
    assert "--targt" in run_command(*FIT, "--targt", "x", exit_code=2).stderr
    assert "--name" in get_error_message(*FIT, "--name", "churn")
    assert "http://" in get_error_message(*FIT, "--url", "localhost")
    assert "not a whole" in get_error_message("predict", "train.csv", "new.csv")
    assert "--preset" in run_command("fit", "--help").stdout


def test_predict_reads_and_writes_pipes_and_imports_no_training_code():
    run_command(*FIT, "--output", "churn.model")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    arguments = ["-X", "importtime", "-m", "service", "predict", "churn.model", "-", "-o", "pipe"]
    process = subprocess.run(
        [sys.executable, *arguments],
        input=Path("new.csv").read_bytes(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
        check=True,
    )
    with os.fdopen(reader) as pipe:
        assert len(pipe.readlines()) == 101
    imported = {line.split()[-1] for line in process.stderr.decode().splitlines()}
    assert not imported & {"sklearn", "fastapi", "redis", "httpx", "onnx", "jinja2"}
