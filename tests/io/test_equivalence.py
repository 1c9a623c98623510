"""Properties: a row's prediction does not depend on its batch, or on the file's format."""

import io
import json
from contextlib import suppress
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from riskhull import InputError, RobustRidge
from riskhull.io import read_table
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table

TRAINING_COLUMNS = {
    "grouped comma": [f"{1000 + 173 * i:,}" for i in range(40)] + ["12.5"],
    "grouped point": [f"{1000 + 173 * i:,}".replace(",", ".") for i in range(40)] + ["12,5"],
    "fractions": [f"{i}.25" for i in range(40)],
    "integers": [str(173 * i) for i in range(40)],
    "percent": [f"{i}%" for i in range(40)],
    "day first": [f"{date(2023, 1, 1) + timedelta(9 * i):%d/%m/%Y}" for i in range(40)],
    "zoned": [f"2024-03-{1 + i // 2:02} {i % 24:02}:00+01:00" for i in range(40)],
    "codes": ["007", "7", "3.10", "3.1", "x", "yes", "2,500"] * 6,
    "flag": ["1", ""] * 20,
}
REQUEST_VALUES = (
    "2,500|2.500|2.125|7.930|3,5|3.5|2500|1.234,5|1,234.5|45%|0.45|0|1|007|3.10|yes|true|NA||"
    "#DIV/0!|$5|1.5k|04/11/2023|11/14/2023|25/04/2023|2024-07-05 00:00+02:00|20240705|2024-07-05"
)


def write_csv(values, others, separator):
    return pd.DataFrame({"c": values, "other": others}).to_csv(sep=separator, index=False).encode()


@pytest.fixture(scope="module", params=[",", ";", None])
def batches(request):
    """Pairs of values and their table: a CSV file with this separator, or Python values."""
    rng, pool = np.random.default_rng(0), REQUEST_VALUES.split("|")
    pairs = []
    for values in [[value] for value in pool] + [rng.choice(pool, 3).tolist() for _ in range(50)]:
        other = str(rng.choice(["a", "0.5", "0,5"]))
        with suppress(InputError):
            if request.param:
                pairs.append((values, read_table(write_csv(values, other, request.param))))
            else:
                pairs.append((values, as_table({"c": [*values, 1.5]})))
    return pairs


@pytest.mark.parametrize("kind", TRAINING_COLUMNS)
def test_row_has_the_same_features_in_every_batch(kind, batches):
    """A batch may be rejected, but every accepted one must agree on each of its values."""
    training = read_table(write_csv(TRAINING_COLUMNS[kind], "a", ",")).without(["other"])
    encoder = TableEncoder.fit(training, standardize=False)
    features_by_value = {}
    for values, table in batches:
        with suppress(InputError):
            for value, row in zip(values, encoder.transform(table)[0].dense.tolist(), strict=False):
                assert features_by_value.setdefault(value, row) == row, (value, values)
    assert len(features_by_value) >= 0.7 * len(REQUEST_VALUES.split("|"))


def generate_frame(seed):
    rng, n_rows = np.random.default_rng(seed), 80
    frame = pd.DataFrame(
        {
            "day": [date(2021, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 900, n_rows)],
            "city": rng.choice(["Zürich", "New York", "a, b", None], n_rows),
            "rooms": rng.integers(1, 7, n_rows),
            "area": np.where(
                rng.random(n_rows) < 0.1, np.nan, rng.uniform(1, 9e3, n_rows).round(2)
            ),
            "ratio": rng.uniform(0, 9, n_rows).round(3),
        }
    )
    return frame.assign(y=(frame.rooms + frame.ratio + rng.normal(size=n_rows)).round(4))


def write_with(method):
    def write(frame, path):
        method(frame, output := io.BytesIO())
        return output.getvalue()

    return write


def write_statistical(writer):
    def write(frame, path):
        writer(frame, str(path))
        return path.read_bytes()

    return write


WRITERS = {
    "CSV": write_with(lambda frame, file: frame.to_csv(file, index=False)),
    "German CSV": write_with(
        lambda frame, file: frame.to_csv(file, index=False, sep=";", decimal=",", encoding="cp1252")
    ),
    "xlsx": write_with(lambda frame, file: frame.to_excel(file, index=False)),
    "Parquet": write_with(pd.DataFrame.to_parquet),
    "Arrow": write_with(pd.DataFrame.to_feather),
    "JSON": lambda frame, path: json.dumps(
        frame.astype(object).where(frame.notna(), None).to_dict("records"), default=str
    ).encode(),
    "Stata": write_statistical(pyreadstat.write_dta),
    "SPSS": write_statistical(pyreadstat.write_sav),
    "SAS": write_statistical(pyreadstat.write_xport),
}


@pytest.mark.parametrize("seed", range(2))
def test_every_format_gives_the_same_model_and_predictions(seed, tmp_path):
    frame = generate_frame(seed)
    X, y = frame.drop(columns="y"), frame.y
    model = RobustRidge(validation="random").fit(X, y)
    expected = model.predict(X)
    for name, write in WRITERS.items():
        table, target = read_table(write(frame, tmp_path / "table")).split_target("y")
        refitted = RobustRidge(validation="random").fit(table, target)
        for actual in (model.predict(table), refitted.predict(table), refitted.predict(X)):
            np.testing.assert_allclose(actual, expected, rtol=1e-6, err_msg=name)
