"""`rhm` with `inverse`: oracle efficiency on the test problems of Cavalier and Golubev."""

from pathlib import Path

from benchmarks.printing import Rows, print_table
from tests.support.published import AMPLITUDES, TARGET_EFFICIENCIES, compute_efficiencies


def _measure_efficiencies(draws: int) -> Rows:
    for power, targets in TARGET_EFFICIENCIES.items():
        for amplitude, target in zip(AMPLITUDES, targets, strict=True):
            efficiencies = compute_efficiencies(power, amplitude, draws)
            yield [f"1 / k^{power}", amplitude, target, *efficiencies]


def main(data: Path = Path("data"), repeats: int = 20_000) -> None:
    """Simulate each problem `repeats` times. `data` is not read."""
    criteria = ["Risk hull", "With the noise estimated from 50 more rows", "URE"]
    header = ["Singular values", "Amplitude", "Target", *criteria]
    print_table(header, _measure_efficiencies(repeats))
