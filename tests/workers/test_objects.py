"""The allowlist of S3 prefixes. No request is sent."""

import pytest

from api_schemas.problems import ProblemError
from workers.settings import Settings
from workers.storage.objects import resolve_object

SETTINGS = Settings(
    blob_url="s3://shared/blobs",
    s3_read_prefixes="ann=s3://data/ann,bob=s3://data/day=1/,ann=s3://shared,s3://data/local",
    s3_write_prefixes="ann=s3://data/out",
)


@pytest.mark.parametrize(
    ("owner", "url", "access"),
    [
        ("name-ann", "s3://data/ann/a b.csv", "read"),
        ("name-ann", "s3://data/out/a.csv", "write"),
        ("name-ann", "s3://shared/blobs.csv", "read"),
        ("name-bob", "s3://data/day=1/a.csv", "read"),
        ("local", "s3://data/local/a.csv", "read"),
    ],
)
def test_listed_prefix_is_allowed(owner, url, access):
    assert resolve_object(SETTINGS, owner, url, access)[1] == url.split("/", 3)[3]


@pytest.mark.parametrize(
    ("owner", "url", "access"),
    [
        ("name-bob", "s3://data/ann/a.csv", "read"),
        ("name-ann", "s3://data/local/a.csv", "read"),
        ("name-ann", "s3://data/ann/a.csv", "write"),
        ("name-ann", "s3://data/out/a.csv", "read"),
        ("name-ann", "s3://data/anna/a.csv", "read"),
        ("name-ann", "s3://data/ann/../bob/a.csv", "read"),
        ("name-ann", "s3://data/ann/", "read"),
        ("name-ann", "s3://data/ann/a.csv?versionId=1", "read"),
        ("name-ann", "s3://shared/blobs/models/a", "read"),
        ("name-ann", "s3://shared//blobs/models/a", "read"),
        ("name-ann", "data/ann/a.csv", "read"),
    ],
)
def test_other_urls_are_rejected(owner, url, access):
    with pytest.raises(ProblemError) as raised:
        resolve_object(SETTINGS, owner, url, access)
    assert raised.value.problem.status == 422
