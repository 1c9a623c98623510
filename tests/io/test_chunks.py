"""Chunks have the rows of `read_table`, and kept columns are verbatim."""

import gzip
import io
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from riskhull.core.errors import InputError
from riskhull.io import chunks, read_table
from riskhull.io.chunks import iter_chunks
from riskhull.io.options import ReadOptions
from tests.support.columns import get_values

CODES = ["007", "1.50", "NA", "+3", None]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 2000)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 200)
    monkeypatch.setattr(chunks, "_PREFIX_BYTES", 1000)


def generate_csv(seed):
    rng = np.random.default_rng(seed)
    notes = [["plain"], ["plain", '"two\nlines, ""quoted"""'], ['5"', '"a\n\nb"', "é"]][seed % 3]
    lines = [
        f"{index},{CODES[index % 5] or ''},{rng.choice(notes)}\n" + "\n" * (rng.random() < 0.2)
        for index in range(600)
    ]
    return "Export\nindex,code,note\n" + "".join(lines) + "\nSource: our books\n"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: gzip.compress(text.encode("cp1252")),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    ],
    ids=["utf-8", "gzip", "utf-16"],
)
def test_csv_chunks_equal_the_whole_table(seed, encode):
    body = encode(generate_csv(seed))
    whole, file = read_table(body), io.BytesIO(body)
    parts = list(iter_chunks(file, ReadOptions(), keep=["code"]))
    assert len(parts) > 2 and parts[-1].fraction == 1 and not file.closed
    for name in ("index", "note"):
        assert [v for part in parts for v in get_values(part.table, name)] == get_values(
            whole, name
        )
    assert np.array_equal(np.concatenate([p.table.row_numbers for p in parts]), whole.row_numbers)
    assert pa.concat_tables(part.kept for part in parts)["code"].to_pylist() == CODES * 120


def test_parquet_chunks_keep_their_types():
    source = pa.table(
        {
            "id": [2**62 + 1, None] * 150,
            "price": [Decimal("1.50")] * 300,
            "at": pa.array(range(300), pa.timestamp("ms", "Europe/Paris")),
            "code": CODES * 60,
        }
    )
    pq.write_table(source, output := io.BytesIO(), row_group_size=170)
    parts = list(iter_chunks(output.getvalue(), ReadOptions(), keep=source.column_names))
    assert len(parts) > 2 and pa.concat_tables(part.kept for part in parts) == source
    assert np.concatenate([part.table.row_numbers for part in parts]).tolist() == [*range(1, 301)]


def test_other_formats_are_one_chunk():
    body = b'[{"id": 7, "code": "007"}, {"id": null, "code": "NA"}]'
    (chunk,) = iter_chunks(body, ReadOptions(), keep=["id", "code"])
    assert chunk.kept.to_pydict() == {"id": [7, None], "code": ["007", "NA"]}


@pytest.mark.parametrize(
    ("body", "keep", "message"),
    [
        (b"a,b\n1,2\n", ["c"], "no column 'c'"),
        (b"a,b\n" + b"1,2\n" * 3000 + b"1,2,3\n", [], "Line 3002 has 3 cell"),
        (b"", [], "empty"),
    ],
    ids=["keep", "ragged", "empty"],
)
def test_errors_name_the_column_or_the_line_of_the_file(body, keep, message):
    with pytest.raises(InputError, match=message):
        list(iter_chunks(body, ReadOptions(), keep=keep))


def test_table_without_rows_is_one_chunk():
    pq.write_table(pa.table({"a": pa.array([], pa.int64())}), output := io.BytesIO())
    for body in (b"a,b\n", output.getvalue()):
        (chunk,) = iter_chunks(body, ReadOptions(), keep=["a"])
        assert (chunk.table.n_rows, chunk.kept.column_names) == (0, ["a"])
