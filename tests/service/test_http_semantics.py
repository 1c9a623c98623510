"""Conformance to RFC 9110."""

import pytest

from service.http.accept import select_media_type
from tests.support.api import assert_problem

JSON, CSV = "application/json", "text/csv"


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("", JSON),
        ("*/*", JSON),
        ("image/png", JSON),
        ("text/csv;q=0", JSON),
        ("text/csv;q=0, text/*", JSON),
        ("text/csv;q=0.5, application/json", JSON),
        ("application/json, text/csv", JSON),
        ("text/csv, application/json", CSV),
        ("TEXT/CSV; charset=utf-8", CSV),
        ("*/*, text/csv", CSV),
        ("text/*", CSV),
        ("application/json;q=0.1, text/csv ; q=0.2", CSV),
        ("application/json;q=0, */*", CSV),
    ],
)
def test_accept_header_selects_by_quality(accept, expected):
    assert select_media_type(accept, [JSON, CSV]) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/names/churn", "DELETE, GET, PUT"),
        ("/v1/jobs", "GET, POST"),
        ("/v1/fit", "POST"),
        ("/docs/swagger-ui.css", "GET, HEAD"),
    ],
)
def test_allow_header_lists_every_method_of_the_path(client, path, expected):
    assert_problem(response := client.patch(path), 405)
    assert response.headers["allow"] == expected
