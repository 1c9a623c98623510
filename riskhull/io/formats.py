"""File format detection from the content, because clients send arbitrary Content-Types."""

import io
import re
import zipfile
from contextlib import suppress
from typing import Literal

from riskhull.core.errors import InputError

Format = (
    Literal["gzip", "bzip2", "xz", "Zstandard", "zip"]
    | Literal["xlsx", "xls", "ods", "Parquet", "zipped Parquet", "Arrow"]
    | Literal["Stata", "SPSS", "SPSS portable", "SAS", "SAS transport"]
    | Literal["CSV", "JSON", "ARFF", "LIBSVM"]
)

FORMATS_HINT = "Send CSV, Excel, Parquet, Arrow, JSON records, Stata, SPSS, SAS, ARFF or LIBSVM."

_SIGNATURES: dict[Format, re.Pattern[bytes]] = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bzip2": re.compile(rb"BZh[1-9]1AY&SY"),
    "xz": re.compile(rb"\xfd7zXZ"),
    "Zstandard": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "zip": re.compile(rb"PK\x03\x04|PK\x05\x06"),
    "xls": re.compile(rb"\xd0\xcf\x11\xe0"),
    "Parquet": re.compile(rb"PAR[1E].{0,100}?[\x00-\x08\x15]", re.S),
    "Arrow": re.compile(rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff"),
    # Before version 117, a Stata file starts with its version, byte order and file type.
    "Stata": re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
    "SPSS": re.compile(rb"\$FL[23]@\(#\)"),
    "SPSS portable": re.compile(rb".{0,200}SPSS PORT FILE.{200,500}?SPSSPORT", re.S),
    "SAS": re.compile(rb"\0{12}\xc2\xea\x81\x60"),
    "SAS transport": re.compile(rb"HEADER RECORD\*{7}LIB"),
}
_UNSUPPORTED_SIGNATURES = {
    rb"%PDF-": "a PDF document",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "a 7z, RAR or tar archive",
    rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]": "an R data file (save it with `write.csv`)",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\x93NUMPY|\x89HDF|\x80[\x02-\x05]": "a NumPy, HDF5 or pickle file",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"(?i:\s*<(!doctype html|html|table>|\?xml))": "an HTML or XML document",
    rb"--------.{0,200}form-data": "a form upload (with curl, use `--data-binary @FILE`, not `-F`)",
}
_METADATA_PATH = re.compile(r"(^|/)(_[^/=]*(/|$)|\.[^./])")
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*[\[{\]]|\{\s*["}])')
_ARFF = re.compile(rb"(?:\s*+%.*)*+\s*@(?:relation|attribute)\s", re.I)
_LABEL = rb"[-+.,\deE]++"
# Comments and rows that are all zeros, then a row with features.
_LIBSVM = re.compile(
    rb"(?:\s*+#.*|\s*+%s[ \t\r]*\n)*+\s*%s(?:[ \t]++(?:qid|\d++):[-+.\w]++)++[ \t\r]*(?:#|\n|$)"
    % (_LABEL, _LABEL)
)
_LIBSVM_WITHOUT_LABELS = re.compile(rb"\s*[01]:-?\d*\.\d+[ \t]+\d+:")


def detect_binary_format(body: bytes) -> Format | None:
    """Return None for text. Raise `InputError` for a recognized but unsupported format."""
    for signature, description in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, body[:1000], re.S):
            raise InputError(f"The file is {description}. {FORMATS_HINT}")
    file_format = _match_signature(body)
    return _detect_zip_format(body) if file_format == "zip" else file_format


def _detect_zip_format(body: bytes) -> Format:
    names = []
    # The reader that opens the archive next reports any corruption.
    with suppress(zipfile.BadZipFile, ValueError, RuntimeError, OSError):
        names = zipfile.ZipFile(io.BytesIO(body)).namelist()
    if "xl/workbook.bin" in names:
        raise InputError("The file is a binary Excel workbook (.xlsb). Save it as .xlsx.")
    if "xl/workbook.xml" in names:
        return "xlsx"
    if sum(map(is_parquet_part, names)) > (0 if any("=" in name for name in names) else 1):
        return "zipped Parquet"
    return "ods" if {"mimetype", "content.xml"}.issubset(names) else "zip"


def is_parquet_part(path: str) -> bool:
    """Whether a zip member is a part of a Parquet directory, and not hidden or metadata."""
    return path.lower().endswith((".parquet", ".parq", ".pq")) and not _METADATA_PATH.search(path)


def detect_text_format(text: bytes) -> Format:
    """Return the format of UTF-8 text; CSV if no other format matches."""
    if _JSON.match(text):
        return "JSON"
    if _ARFF.match(text):
        return "ARFF"
    if _LIBSVM_WITHOUT_LABELS.match(text):
        raise InputError("The LIBSVM file has no labels. Start each line with one, or with 0.")
    return "LIBSVM" if _LIBSVM.match(text, 0, 2**20) else "CSV"


def is_line_delimited(prefix: bytes) -> bool:
    """Return whether a file that starts with `prefix` has one row per line."""
    return _match_signature(prefix) is None and (not _JSON.match(prefix) or b"}\n{" in prefix)


def _match_signature(body: bytes) -> Format | None:
    return next((name for name, pattern in _SIGNATURES.items() if pattern.match(body)), None)
