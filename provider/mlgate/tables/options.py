"""The policy's `read` key: what settles a file that is ambiguous."""

import codecs
import re
from typing import Literal

from pydantic import Field, field_validator

from mlgate.options import Options, Several

Format = Literal["csv", "parquet", "jsonl", "xlsx"]


class ReadOptions(Options):
    """How to read a file, where the file cannot say."""

    format: Format | None = Field(None, description="For a file whose name does not tell.")
    encoding: str = Field("utf-8", description="Of a text file, such as `cp1252` or `utf-16`.")
    separator: str | None = Field(None, pattern=r"^[\x01-\x7f]$", description="Between the cells of a text file.")
    quote: Literal['"', "'", "none"] | None = Field(None, description="Around cells; `none` makes quotes plain text.")
    sheet: str | None = Field(None, description="Of a workbook in which several hold data.")
    skip_rows: int | None = Field(None, ge=0, description="How many lines stand above the header.")
    skip_last_rows: int | None = Field(None, ge=0, description="How many rows at the end are not data.")
    columns: Several[str] | None = Field(None, description="The names of the columns, for a file with no header.")
    header: bool = Field(False, description="The first row holds the names, though it looks like data.")
    missing: Several[str] | None = Field(None, description="Further marks for a missing value, in any column.")
    text: Several[str] | None = Field(None, description="Columns that stay text, whatever they look like.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    date_format: Several[str] | None = Field(None, description="How dates are spelled, such as `%d/%m/%Y`.")
    serial_dates: Several[str] | None = Field(
        None, description="Columns that hold dates as a spreadsheet's day numbers, in which 45322 is 2024-01-31."
    )

    def stays_text(self, column: str) -> bool:
        return _is_among(column, self.text)

    def holds_serial_dates(self, column: str) -> bool:
        return _is_among(column, self.serial_dates)

    def takes_plain_numbers(self, column: str) -> bool:
        """No option could give another meaning to cells such as 20240131 and 1.5."""
        has_bare_dates = any(re.fullmatch(r"(%\w)+", spelling) for spelling in self.date_format or ())
        return not (self.decimal == "," or has_bare_dates or self.stays_text(column) or self.holds_serial_dates(column))

    @field_validator("encoding")
    @classmethod
    def _know_the_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"There is no encoding {name!r}.") from None
        return codecs.lookup(name).name

    @field_validator("missing", mode="before")
    @classmethod
    def _allow_a_lone_number(cls, marks: object) -> object:
        return str(marks) if isinstance(marks, int | float) else marks


def _is_among(column: str, names: tuple[str, ...] | None) -> bool:
    return any(name.strip().casefold() == column.strip().casefold() for name in names or ())
