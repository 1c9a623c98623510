"""What a program that only fits or predicts has to import, install and write."""

import ast
import os
import pydoc
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import riskhull
from riskhull.core.options import JOB_OPTION_NAMES
from riskhull.core.result import Diagnostics, Evaluation, FitResult, Forecast, Prediction
from riskhull.inspection.drift_result import Drift
from riskhull.inspection.promotion import Promotion

ROOT = Path(__file__).parents[1]
HEAVY = {"sklearn", "xgboost", "polars", "pyarrow", "pandas", "matplotlib", "jinja2", "bs4"}
HEAVY |= {"scipy.stats", "scipy.optimize"}


def run(code, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_loading_and_predicting_import_nothing_heavy(tmp_path):
    X, y = riskhull.read_table(ROOT / "examples" / "seeds.csv").split_target("variety")
    riskhull.Auto(preset="fast").fit(X, y).model_.save(tmp_path / "model")
    code = """
import sys, riskhull
assert "numpy" not in sys.modules
assert len(riskhull.load(sys.argv[1]).predict([[5, 3, 40]], coverage=0.9).predictions) == 1
import riskhull.inspection.promotion
print(*sys.modules)
"""
    assert HEAVY.isdisjoint(run(code, tmp_path / "model").split())


def test_public_names_are_listed_and_documented():
    assert {"Auto", "load", "read_table"} <= set(riskhull.__all__) <= set(dir(riskhull))
    page = pydoc.render_doc(riskhull, renderer=pydoc.plaintext)
    assert all(f" {name}(" in page or f"class {name}" in page for name in riskhull.__all__)


def test_reference_lists_every_public_name_option_and_result_field():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    types = [FitResult, Diagnostics, Prediction, Forecast, Evaluation, Drift, Promotion]
    fields = [name for each in types for name in each.model_fields]
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page))))
    assert {*riskhull.__all__, *JOB_OPTION_NAMES, *fields} <= documented


def test_kernels_run_where_no_cache_directory_is_writable():
    code = """
import riskhull
from riskhull.core.jit import njit
riskhull.warm_up
assert njit(nogil=True, cache=True)(lambda x: x + 1)(1) == 2
"""
    # numba may then cache only in a directory that cannot exist.
    nowhere = str(Path(__file__) / "cache")
    run(code, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR=nowhere)


def read_project_metadata(directory):
    return tomllib.loads((directory / "pyproject.toml").read_text())["project"]


def test_library_metadata_matches_the_full_project():
    library, project = read_project_metadata(ROOT / "library"), read_project_metadata(ROOT)
    for field in ("name", "version", "license", "requires-python"):
        assert library[field] == project[field]
    assert set(library["dependencies"]) <= set(project["dependencies"])


def test_the_library_declares_what_it_imports():
    requirements = read_project_metadata(ROOT / "library")["dependencies"]
    declared = {re.match(r"[\w-]+", requirement)[0].lower() for requirement in requirements}
    imported = set()
    for path in (ROOT / "riskhull").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    for module in imported - sys.stdlib_module_names - {"riskhull"}:
        assert declared & {name.lower().replace("_", "-") for name in providers[module]}, module
