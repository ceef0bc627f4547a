"""Regular expressions that look around or back, matched with a limit on time.

Great Expectations gives them to Python's `re`, which can take years over one short value and cannot be stopped.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from mlgate.errors import CheckError

if TYPE_CHECKING:
    import pandas as pd

OF_REGEXES = tuple(f"expect_column_values_to_{no}match_regex{many}" for no in ("", "not_") for many in ("", "_list"))
MAX_SECONDS = 2.0
"""For all of a column's values, beyond the share that each has."""
_SECONDS_PER_VALUE = 1e-3
_MATCHES = "mlgate matches"


def with_matches(rows: pd.DataFrame, expectation: Any) -> tuple[pd.DataFrame, Any]:
    """The rows with a column that says yes or no, and the expectation that asks the same of that column."""
    import regex

    is_list = expectation.expectation_type.endswith("_list")
    patterns = expectation.regex_list if is_list else [expectation.regex]
    try:
        compiled = [regex.compile(each) for each in patterns]
    except regex.error as error:
        raise CheckError(f"The regex for {expectation.column} is not valid: {error}.") from None

    texts = rows[expectation.column].map(str, na_action="ignore")
    joined = all if getattr(expectation, "match_on", "any") == "all" else any
    answers, spare = {}, MAX_SECONDS
    try:
        for text in texts.dropna().unique():
            started = time.thread_time()
            answers[text] = "yes" if joined(each.search(text, timeout=MAX_SECONDS) for each in compiled) else "no"
            spare = min(spare + _SECONDS_PER_VALUE - (time.thread_time() - started), MAX_SECONDS)
            if spare < 0:
                raise TimeoutError
    except TimeoutError:
        raise CheckError(
            f"The regex for {expectation.column} was stopped at the limit of {MAX_SECONDS:g} s. "
            "Rewrite it without a repeat inside a repeat, or without look-around and back-references."
        ) from None
    asked = {"regex_list": ["yes"]} if is_list else {"regex": "yes"}
    return rows.assign(**{_MATCHES: texts.map(answers)}), expectation.copy(update={"column": _MATCHES, **asked})
