"""Markdown output of the suites."""

from collections.abc import Iterable, Iterator, Sequence

type Row = Sequence[object]
type Rows = Iterator[Row]


def print_table(header: Sequence[str], rows: Iterable[Row]) -> None:
    """Print a Markdown table, flushing each row as it is computed."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        values = (f"{value:.4g}" if isinstance(value, float) else str(value) for value in row)
        print(f"| {' | '.join(values)} |", flush=True)
