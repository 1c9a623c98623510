"""Error locations and memory use of the JSON body parser."""

import json
import math
import tracemalloc

import pytest

from api_schemas.models import EvaluateRequest
from api_schemas.problems import ProblemError
from service.http.json_parser import parse_json


def get_error_pointer(body, **options):
    with pytest.raises(ProblemError) as raised:
        parse_json(body, EvaluateRequest, **options)
    return raised.value.problem.errors[0].pointer


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_first_non_finite_number_has_a_pointer(value):
    for request, pointer in (
        ({"X": [["NaN", 1], [2, value], [value, 3]]}, "/X/1/1"),
        ({"records": [{"a": 1}, {"a": 1, "Infinity pool": value}]}, "/records/1/Infinity pool"),
        ({"X": [[1], [2]], "y": [1, value]}, "/y/1"),
    ):
        assert get_error_pointer(json.dumps(request).encode()) == pointer


@pytest.mark.parametrize(
    ("end", "pointer"),
    [(b'{"a":', ""), (b'{"a":NaN}]}', "/records/20000/a"), (b"[1]]}", "/records/20000")],
)
def test_late_error_needs_less_memory_than_the_rows(end, pointer):
    start = b'{"records":[' + b'{"a":1.5,"b":"xy"},' * 20_000
    tracemalloc.start()
    try:
        assert get_error_pointer(start + end, keep_rows=False) == pointer
        validation_peak = tracemalloc.get_traced_memory()[1]
        assert len(parse_json(start + b"{}]}", EvaluateRequest).records) == 20_001
        assert validation_peak < tracemalloc.get_traced_memory()[1] / 2
    finally:
        tracemalloc.stop()
