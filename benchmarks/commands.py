"""The CPU time of `riskhull predict` on a small file, beside that of importing its libraries."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.printing import print_table

_TABLE = Path(__file__).parents[1] / "examples" / "churn.csv"


def _measure_cpu_seconds(*arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(repeats: int = 4) -> None:
    """The target is 1.5 s with compiled code cached. Each figure is the least of `repeats`."""
    with tempfile.TemporaryDirectory() as directory:
        model, output = Path(directory, "churn.model"), Path(directory, "predictions.csv")
        _measure_cpu_seconds("-m", "service", "fit", _TABLE, "--target", "churned", "-o", model)
        commands: list[list[str | Path]] = [
            ["-m", "service", "predict", model, _TABLE, "-o", output],
            ["-c", "import numba, numpy, pydantic, scipy.sparse"],
        ]
        own, peer = (min(_measure_cpu_seconds(*each) for _ in range(repeats)) for each in commands)
    print_table(["Predict, s", "Imports alone, s", "Ratio"], [[own, peer, own / peer]])
