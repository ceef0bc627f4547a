"""The policy's `read` key: what settles a file that is ambiguous."""

from pydantic import Field

from mlgate.options import Options


class ReadOptions(Options):
    """How to read a file, where the file cannot say."""

    separator: str | None = Field(None, min_length=1, max_length=1, description="Between the cells of a text file.")
