"""Ways to alter rows. A class in `__all__` is known to policies by its `kind`."""

from mlgate.changes.base import Change, ColumnChange
from mlgate.changes.catalogue import AnyChange, built_in_changes
from mlgate.changes.numbers import Add, Noise, Scale
from mlgate.changes.text import Append, Case, Punctuation, TextChange, Typos
from mlgate.changes.together import Together
from mlgate.changes.values import Blank, Set, Shuffle, Swap
from mlgate.changes.wording import Contractions, GenderedWords, Names, Negation, Places, Synonyms

__all__ = [
    "Add",
    "AnyChange",
    "Append",
    "Blank",
    "Case",
    "Change",
    "ColumnChange",
    "Contractions",
    "GenderedWords",
    "Names",
    "Negation",
    "Noise",
    "Places",
    "Punctuation",
    "Scale",
    "Set",
    "Shuffle",
    "Swap",
    "Synonyms",
    "TextChange",
    "Together",
    "Typos",
    "built_in_changes",
]
