"""A few hundred bytes that tell how far two test sets are the same rows, and hold no id."""

from __future__ import annotations

import base64
import struct
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict

BUCKET_BITS, KEY_BITS, LABEL_BITS = 8, 12, 4
_LAYOUT = struct.Struct(f"<{2**BUCKET_BITS}H")


class Sketch(BaseModel):
    """One-permutation MinHash (Li, Owen and Zhang): rows fall into buckets by their hash, and each keeps its least.

    Its mark is a few bits of that hash, and a few of the hash of the row with its label. An empty bucket's is 0.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    rows: int
    marks: str
    alike_by_chance: float
    """How often two of the rows have the same label."""

    @classmethod
    def of(cls, marks: Sequence[int], rows: int, alike_by_chance: float) -> Sketch:
        packed = base64.b64encode(_LAYOUT.pack(*marks)).decode()
        return cls(rows=rows, marks=packed, alike_by_chance=round(alike_by_chance, 4))

    def share_in(self, other: Sketch) -> float:
        """About what share of these rows the other set has. The same ids with unrelated labels are other rows."""
        ours, theirs = (_LAYOUT.unpack(base64.b64decode(each.marks)) for each in (self, other))
        pairs = [pair for pair in zip(ours, theirs, strict=True) if any(pair)]
        same_key = [one == another for one, another in pairs if one >> LABEL_BITS == another >> LABEL_BITS]
        chance = self.alike_by_chance + (1 - self.alike_by_chance) / 2**LABEL_BITS
        kappa = (sum(same_key) / len(same_key) - chance) / (1 - chance) if same_key and chance < 1 else 1
        jaccard = len(same_key) / max(len(pairs), 1)
        return max(kappa, 0) * min(jaccard / (1 + jaccard) * (self.rows + other.rows) / self.rows, 1)
