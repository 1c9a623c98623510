"""Archives, Parquet, Arrow, ARFF and LIBSVM, and the limits on what they expand to."""

import contextlib
import gzip
import io
import json
import tracemalloc
import uuid
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import dump_svmlight_file

from riskhull import InputError, RobustRidge, read_table
from riskhull.core import limits
from riskhull.core.limits import TooLargeError
from tests.support.columns import get_values
from workers.storage.table_blob import dump_table, load_table

CSV = b"a,b\n1,x\n2,y\n"
NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)


def write_zip(files):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return output.getvalue()


def write_parquet(table, **options):
    output = io.BytesIO()
    pq.write_table(table, output, **options)
    return output.getvalue()


def write_arrow(table, open_writer=pa.ipc.new_file, compression="zstd"):
    output = io.BytesIO()
    with open_writer(
        output, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as writer:
        writer.write_table(table, max_chunksize=500)
    return output.getvalue()


def write_arrow_stream(table):
    return write_arrow(table, pa.ipc.new_stream, "lz4")


def test_zip_yields_its_only_table():
    body = write_zip({"d/": "", "d/t.csv": CSV, "__MACOSX/d/._t.csv": "x", "README.txt": "Hello"})
    table = read_table(body)
    assert get_values(table, "a") == [1, 2]
    assert "'README.txt'" in table.notices[0].message
    assert read_table(write_zip({"t.gz": gzip.compress(CSV)})).names == ["a", "b"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (write_zip({"train.csv": CSV, "test.csv": CSV}), "2 files: 'train.csv', 'test.csv'"),
        (write_zip({}), "0 files"),
        (write_zip({"t.csv": CSV})[:-30], "damaged or truncated"),
        (gzip.compress(gzip.compress(gzip.compress(CSV))), "more than twice"),
        (write_arrow(pa.table({"a": [1]}))[:-9], "Arrow file is damaged"),
        (write_arrow_stream(pa.table({"a": range(99)}))[:-50], "Arrow file is damaged"),
        (write_parquet(pa.table([[1], [2]], names=["a", "a"])), "same name"),
        (b"@relation r\n@attribute a real\n", "no `@data`"),
        (b"@relation r\n@attribute a float\n@data\n1", "no known type"),
        (b"@attribute a real\n@attribute b real\n@data\n1,2\n3\n", "Line 5 .* 1 value"),
        (b"@attribute a real\n@data\n{1 5}\n", "Line 3 .* from 0 to 0"),
        (b"@attribute a date yyyy-MM\n@data\nMay\n", "declared format"),
        (b"1 1:2\n0 1:x\n", "Line 2 of the LIBSVM"),
        (b"1:0.5 2:3\n", "no labels"),
        (b"1,2 1:2\n", "not one label"),
        (b"1 1:2 20000:1\n", "10,000 columns"),
        (b"1 1:2 99999999999999999999:1\n", "10,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_error_states_cause(body, cause):
    with pytest.raises(InputError, match=cause):
        read_table(body)


@pytest.mark.parametrize("write", [write_parquet, write_arrow, write_arrow_stream])
def test_flat_arrow_types_keep_their_values(write):
    wide = Decimal("1" + "0" * 45 + ".35")
    typed = {
        "offset": (pa.array([NOON, None], pa.timestamp("ns", "+05:30")), NOON.timestamp()),
        "zone": (pa.array([NOON, None], pa.timestamp("s", "Asia/Tokyo")), NOON.timestamp()),
        "day": (pa.array([NOON.date(), None], pa.date64()), NOON.timestamp() - 43_200),
        "time": (pa.array([47_302, None], pa.time32("s")), "13:08:22"),
        "wait": (pa.array([90, None], pa.duration("s")), 90),
        "price": (pa.array([Decimal("10.35"), None], pa.decimal128(38, 20)), 10.35),
        "wide": (pa.array([wide, None], pa.decimal256(60, 2)), 1e45),
        "half": (pa.array([1.5, None], pa.float16()), 1.5),
        "flag": (pa.array([True, None]), 1),
        "bytes": (pa.array([b"ab", None]), "ab"),
        "fixed": (pa.array([b"a\xff", None], pa.binary(2)), r"a\xff"),
        "uuid": (pa.array([uuid.UUID("61" * 16).bytes, None], pa.uuid()), "a" * 16),
        "large": (pa.array(["é", None], pa.large_string()), "é"),
        "level": (pa.array(["7", None]).dictionary_encode(), "7"),
        "nothing": (pa.nulls(2), None),
    }
    table = read_table(write(pa.table({name: array for name, (array, _) in typed.items()})))
    assert {name: get_values(table, name) for name in typed} == {
        name: [value, None] for name, (_, value) in typed.items()
    }
    assert [column.name for column in table.columns if column.categorical] == ["level"]


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_are_read_across_row_groups(encoding):
    texts = [f"t{index // 3}" for index in range(700)]
    options = {"use_dictionary": False, "column_encoding": encoding, "row_group_size": 300}
    assert get_values(read_table(write_parquet(pa.table({"t": texts}), **options)), "t") == texts


@pytest.mark.parametrize("write", [write_parquet, write_arrow])
def test_only_unnamed_index_is_dropped(write):
    frame = pd.concat([pd.DataFrame({"a": [1.5, 2.5]})] * 2)
    table = read_table(write(pa.Table.from_pandas(frame)))
    assert (table.names, table.notices[0].code) == (["a"], "column_dropped")
    assert read_table(write(pa.Table.from_pandas(frame.rename_axis("day")))).names == ["a", "day"]


@pytest.mark.parametrize(
    "write", [write_parquet, write_arrow, lambda t: json.dumps(t.to_pylist()).encode()]
)
def test_nested_column_must_be_ignored(write):
    x = np.arange(30.0) ** 2
    nested = {"tags": [None] + [["p"]] * 29, "meta": [{"k": 1}] * 30}
    table = load_table(dump_table(read_table(write(pa.table({"x": x, **nested, "y": x / 3})))))
    X, y = table.split_target("y")
    with pytest.raises(InputError, match=r"'tags' holds lists.*`ignore`"):
        RobustRidge(ignore=["meta"]).plan(X, y)
    assert RobustRidge(ignore=["tags", "meta"]).plan(X, y).prepared.table.names == ["x"]


ARFF = rb"""% A comment, with a comma
@RELATION 'two words'
@attribute 'body mass' REAL % in kg
@attribute note string
@attribute seen date "dd/MM/yyyy 'at' HH:mm"
@attribute grade{ 0, 'a b',
   c}
@DATA
1.5, 'it\'s 5%, or so', '01/03/2024 at 12:00', 'a b' % a remark

?,plain,?,c,{2}
{1 "x y", 3 c}
{}
"""


def test_arff_supports_quotes_sparse_rows_and_dates():
    table = read_table(ARFF.replace(b"\n", b"\r\n"))
    assert {name: get_values(table, name) for name in table.names} == {
        "body mass": [1.5, None, 0, 0],
        "note": ["it's 5%, or so", "plain", "x y", None],
        "seen": [NOON.timestamp(), None, None, None],
        "grade": ["a b", "c", "c", "0"],
    }
    assert "weights" in table.notices[0].message


@pytest.mark.parametrize("rows", [b"1, 1\n?,2\n", b"1 1\n\n?\t2\n", b"1,'1'\n% end\n?,2"])
def test_arff_nominal_numbers_are_categories(rows):
    table = read_table(b"@relation r\n@attribute a integer\n@attribute b {1,2}\n@data\n" + rows)
    assert (get_values(table, "a"), get_values(table, "b")) == ([1, None], ["1", "2"])
    assert [info.type for info in table.describe()] == ["integer", "category"]


@pytest.mark.parametrize("zero_based", [True, False])
def test_libsvm_features_keep_their_index(zero_based):
    X, output = np.array([[0, 0, 0], [1.5, 0, 2], [0, 0, -3e-9]]), io.BytesIO()
    dump_svmlight_file(X, [1, -1, 1], output, zero_based=zero_based, comment="Made up")
    table = read_table(output.getvalue())
    names = [f"x{index + (not zero_based)}" for index in range(3)]
    assert table.names == [*names, "y"]
    assert [get_values(table, name) for name in table.names] == [*X.T.tolist(), [1, -1, 1]]
    assert get_values(load_table(dump_table(table)), "x9") == [0, 0, 0]
    assert get_values(read_table(b"2 qid:7 1:1 # first\n"), "qid") == [7]


def make_repeated_array(value):
    return pa.DictionaryArray.from_arrays(np.zeros(2000, np.int32), [value])


TEXT = "x" * 10_000
BOMBS = {
    "gzip": lambda: gzip.compress(b"1,2\n" * 2**20, 1),
    "zip": lambda: write_zip({"t.csv": b"1,2\n" * 2**20}),
    "parquet text": lambda: write_parquet(
        pa.table({"a": make_repeated_array(TEXT)}), store_schema=False
    ),
    "parquet categories": lambda: write_parquet(pa.table({"a": make_repeated_array(TEXT)})),
    "parquet bytes": lambda: write_parquet(
        pa.table({"a": make_repeated_array(TEXT.encode())}), store_schema=False
    ),
    "parquet pages": lambda: write_parquet(pa.table({"a": [TEXT] * 200}), use_dictionary=False),
    "parquet fixed": lambda: write_parquet(
        pa.table({"a": pa.array([TEXT] * 200, pa.binary(10_000))})
    ),
    "parquet prefixes": lambda: write_parquet(
        pa.table({"a": [TEXT] * 200}), use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"
    ),
    "arrow dictionary": lambda: write_arrow(pa.table({"a": make_repeated_array(TEXT)})),
    "arrow lists": lambda: write_arrow(pa.table({"a": [np.zeros(2**18)]})),
    "arrow stream": lambda: write_arrow_stream(pa.table({"a": np.zeros(2**18)})),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_expansion_is_limited(monkeypatch, bomb):
    body = BOMBS[bomb]()
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 10**6)
    with pytest.raises(TooLargeError, match="expands past the limit of 1,000,000 bytes"):
        read_table(body)


def test_oversized_quoted_cell_is_rejected_in_bounded_memory():
    body = gzip.compress(b'a,b\n1,"' + (b"x" * 1023 + b"\n") * 2**15 + b'"\n', 1)
    tracemalloc.start()
    with pytest.raises(TooLargeError, match="cell in quotes is longer than the limit"):
        read_table(body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


def test_quote_inside_cell_does_not_open_quoted_cell():
    body = gzip.compress(b'a,b\n1,5"\n' + (b"2," + b"x" * 1021 + b"\n") * 6000, 1)
    assert read_table(body).n_rows == 6001


@pytest.mark.parametrize(
    ("plain", "code"),
    [("7", "007"), ("3", "+3"), ("100", "1e2"), ("3.1", "3.10"), ("3.1", "3.1000")],
)
@pytest.mark.parametrize("line", ["{},0\n", "0,{}\r\n", '0,"{}"\n'])
def test_code_text_is_preserved_in_late_rows(plain, code, line):
    name = "a" if line.startswith("{") else "b"
    body = "a,b\n" + line.format(plain) * 300_000 + line.format(code) + line.format(plain)
    assert set(read_table(body.encode()).column(name).to_text().categories) == {plain, code}


@pytest.mark.parametrize(
    "compress", [bytes, lambda text: gzip.compress(text, 1)], ids=["csv", "gzip"]
)
def test_oversized_line_is_rejected_in_bounded_memory(monkeypatch, compress):
    body = compress(b"a,b\n" + b"1,2\n" * 100 + b"1," * 2**24)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 2**20)
    tracemalloc.start()
    with pytest.raises(TooLargeError, match="row is longer than the limit"):
        read_table(body)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(body) + 2**23


@pytest.mark.parametrize(
    "write", [write_parquet, write_arrow, write_arrow_stream, lambda _: write_zip({"t": CSV})]
)
def test_corrupted_file_is_read_or_raises_input_error(write):
    body = write(pa.table({"a": [1.5, None], "b": ["x", "y"], "c": make_repeated_array("z")[:2]}))
    rng = np.random.default_rng(0)
    for offset in rng.integers(len(body), size=60):
        with contextlib.suppress(InputError):
            table = read_table(body[:offset] + rng.bytes(1) + body[offset + 1 :])
            assert {len(column) for column in table.columns} == {table.n_rows}
