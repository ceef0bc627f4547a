"""Ways to alter rows. A class that is imported here is known to policies by its `kind`."""

from mlgate.changes.base import Change, ColumnChange
from mlgate.changes.catalogue import AnyChange, built_in_changes
from mlgate.changes.images import (
    Blur,
    Brightness,
    Contrast,
    Flip,
    ImageChange,
    Jpeg,
    Pixelate,
    PixelNoise,
    Rotate,
    Shear,
    Shift,
)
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
    "Blur",
    "Brightness",
    "Case",
    "Change",
    "ColumnChange",
    "Contractions",
    "Contrast",
    "Flip",
    "GenderedWords",
    "ImageChange",
    "Jpeg",
    "Names",
    "Negation",
    "Noise",
    "PixelNoise",
    "Pixelate",
    "Places",
    "Punctuation",
    "Rotate",
    "Scale",
    "Set",
    "Shear",
    "Shift",
    "Shuffle",
    "Swap",
    "Synonyms",
    "TextChange",
    "Together",
    "Typos",
    "built_in_changes",
]
