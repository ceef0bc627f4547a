"""The forms in which a table can hand a column to a model."""

from typing import Literal

Form = Literal["pandas", "value", "text", "verbatim"]
"""As pandas holds or reads it; as the numbers, times or trimmed text that it spells; as the cells were typed, with
marks such as NA missing; or as they were typed, marks and all. A column with a type of its own is the same in each."""
