"""LIBSVM (SVMlight) files: each line has a label, then `index:value` for nonzero features."""

import io
import re

import numpy as np
from sklearn.datasets import load_svmlight_file

from riskhull.core import limits
from riskhull.core.errors import InputError
from riskhull.core.result import Notice
from riskhull.io.options import ReadOptions
from riskhull.io.text import count_byte
from riskhull.tables.column import Column, quote
from riskhull.tables.table import Table

_NUMBER = rb"[-+]?+(?:\d++\.?+\d*+|\.\d++|nan|inf)(?:e[-+]?+\d++)?+"
_LINE = re.compile(
    rb"\s*+(?:%s(?:\s++qid:\d++)?+(?:\s++\d++:%s)*+\s*+)?(?:#.*)?" % (_NUMBER, _NUMBER), re.I | re.S
)


def read_libsvm(text: bytes, options: ReadOptions) -> Table:
    """Name the label `y`, and each feature after its index in the file: x1, x2 and so on."""
    limits.check_shape(count_byte(text, "\n"), 1)
    if count_byte(text, ":") > limits.MAX_CELLS:
        limits.check_shape(limits.MAX_CELLS // limits.MAX_COLUMNS + 1, limits.MAX_COLUMNS)
    try:
        # `zero_based` prevents index shifting, so a feature has the same name in every file.
        X, y, query_ids = load_svmlight_file(io.BytesIO(text), zero_based=True, query_id=True)
    except OverflowError:
        limits.check_shape(1, 2**31)
        raise
    except ValueError as error:
        raise InputError(_describe_parse_error(text, error)) from error
    first_index = 0 if (X.indices == 0).any() else 1
    limits.check_shape(len(y), X.shape[1] - first_index + 1 + bool(len(query_ids)))
    if len(query_ids) not in (0, len(y)):
        raise InputError("Only some lines of the LIBSVM file have a `qid`. Add it to every line.")
    features = X.toarray(order="F")
    columns = [
        _create_column(f"x{index}", features[:, index]) for index in range(first_index, X.shape[1])
    ]
    columns += [_create_column("qid", query_ids)] if len(query_ids) else []
    message = (
        "The file was read as LIBSVM: the label is column 'y', feature 1 is 'x1', and a feature "
        "that a line omits is zero."
    )
    notices = [Notice(code="columns_named", message=message)]
    return Table([*columns, _create_column("y", y)], notices=notices, sparse=True)


def _create_column(name: str, values: np.ndarray) -> Column:
    if (np.abs(values) < 2**53).all() and (values == np.round(values)).all():
        return Column(name, "integer", values.astype(np.int64))
    return Column(name, "number", values)


def _describe_parse_error(text: bytes, error: ValueError) -> str:
    for line_number, line in enumerate(io.BytesIO(text), 1):
        if not _LINE.fullmatch(line):
            return (
                f"Line {line_number} of the LIBSVM file, {quote(line.decode().strip())}, is not "
                "one label followed by `index:value` pairs."
            )
    return f"The LIBSVM file cannot be read: {str(error)[:200]}"
