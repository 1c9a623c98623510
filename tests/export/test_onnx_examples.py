"""The examples of docs/export.md run in onnxruntime, from Python and from Node.js."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import riskhull

ROOT = Path(__file__).parents[2]
ROW = [41, 3, None, 4, "basic", "monthly", None]


def read_example(language):
    page = (ROOT / "docs" / "export.md").read_text("utf-8")
    return re.search(rf"^```{language}\n(.*?)^```", page, re.M | re.S)[1]


@pytest.fixture(scope="module")
def model():
    """Most regions are rare, so the graph also hashes and sorts strings."""
    header, *lines = (ROOT / "examples" / "churn.csv").read_text().splitlines()
    lines = [
        re.sub(",(north|east|west),", f",north-{index % 150},", line)
        for index, line in enumerate(lines)
    ]
    X, y = riskhull.read_table("\n".join([header, *lines]).encode()).split_target("churned")
    return riskhull.Auto(preset="fast", categorical=["region"]).fit(X, y).model_


@pytest.fixture
def expected(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("churn.onnx").write_bytes(model.to_onnx())
    assert b"MurmurHash3" in Path("churn.onnx").read_bytes()
    return model.predict([ROW])


def test_python_example(expected):
    pytest.importorskip("onnxruntime")
    exec(read_example("py"), variables := {})
    assert variables["labels"].tolist() == expected.predictions
    np.testing.assert_allclose(variables["probabilities"], expected.probabilities, atol=1e-5)


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed.")
def test_node_example(expected):
    Path("package.json").write_text('{"type": "module", "engines": {"node": ">=26"}}')
    Path("main.js").write_text(read_example("js"))
    install = "npm install --silent --prefer-offline --no-audit --ignore-scripts onnxruntime-node"
    subprocess.run(install.split(), check=True)
    output = subprocess.check_output(["node", "main.js"], text=True)
    shutil.rmtree("node_modules")
    label, probabilities = output.split(maxsplit=1)
    assert [label] == expected.predictions
    np.testing.assert_allclose([json.loads(probabilities)], expected.probabilities, atol=1e-5)
