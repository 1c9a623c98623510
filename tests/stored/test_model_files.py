"""Every stored model reproduces its recorded responses, without a running service."""

import json
import zipfile
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from riskhull import Model, read_table
from tests.stored.record import ARCHIVES, assert_matches_recording


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.stem)
def test_stored_models_reproduce_recorded_responses(path, tmp_path):
    with zipfile.ZipFile(path) as archive:
        exchanges = json.loads(archive.read("exchanges.json"))
        models = {
            Path(name).stem: Model.from_bytes(archive.read(name))
            for name in archive.namelist()
            if name.endswith(".model")
        }
    checked_ids = set()
    for request, expected in exchanges:
        if request["method"] != "POST":
            continue
        url = urlsplit(request["url"])
        *_, model_id, action = url.path.split("/")
        options = {name: json.loads(value) for name, value in parse_qsl(url.query)}
        (tmp_path / "rows.csv").write_text(request["content"], encoding="utf-8")
        table = read_table(tmp_path / "rows.csv")
        # A migrated model must also survive being saved in the current format.
        for model in (models[model_id], Model.from_bytes(models[model_id].to_bytes())):
            response = getattr(model, action)(table, **options)
            actual = response.model_dump(mode="json") | {"model_id": model_id}
            assert_matches_recording(actual, expected)
        checked_ids.add(model_id)
    assert checked_ids == set(models)
