"""The options of `read_table`."""

from typing import Literal

from pydantic import BaseModel, Field

from riskhull.parsing.dates import DateOrder
from riskhull.parsing.numbers import DecimalSeparator

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}


class ReadOptions(BaseModel):
    """An absent option is detected. An ambiguous file is rejected until the option is set."""

    separator: Literal["comma", "semicolon", "tab", "pipe", "space", ",", ";", "\t", "|"] | None = (
        Field(None, description="The field separator of a CSV file. `space` is any whitespace.")
    )
    decimal: Literal["point", "comma", ".", ","] | None = Field(
        None,
        description="The decimal separator of a CSV file, or of a sheet's text cells. "
        "The other character is then the thousands separator.",
    )
    encoding: str | None = Field(
        None, max_length=40, description="The text encoding, such as `cp1251` or `shift_jis`."
    )
    header: bool | None = Field(
        None,
        description="Whether the first row of a CSV file or a sheet names the columns. "
        "If false, they are named x0, x1 and so on.",
    )
    skip_lines: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="The number of lines to skip before the table in a CSV file or a sheet.",
    )
    date_order: DateOrder | None = Field(None, description="How to read a date such as 03/04/2024.")
    sheet: str | None = Field(
        None,
        max_length=200,
        coerce_numbers_to_str=True,
        description="Which sheet of a workbook to read: its name, or its number from 1.",
    )

    @property
    def decimal_separator(self) -> DecimalSeparator | None:
        """`decimal` as a character."""
        return self.decimal and ("." if self.decimal in ("point", ".") else ",")
