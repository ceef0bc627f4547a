"""Changes to a column of images, each at five strengths."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
from pydantic import Field

from mlgate.changes.base import ColumnChange
from mlgate.images import ImageColumn, Pixels, cells_of, decode, encode

if TYPE_CHECKING:
    import polars as pl


class ImageChange(ColumnChange):
    """A change to each image's pixels. A missing image stays missing."""

    def alter(self, values: pl.Series, population: pl.Series, rng: np.random.Generator) -> pl.Series:
        column = ImageColumn.of(population)

        def altered(pixels: Pixels) -> Pixels | None:
            new = self.repaint(pixels, rng)
            return None if np.allclose(new.clip(0, 1), pixels, rtol=0, atol=1e-6) else new

        return column.write((None if cell is None else altered(column.read(cell)) for cell in cells_of(values)), values)

    @abstractmethod
    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        """The new image. Both have channels, height and width, and run from 0 to 1."""


class Corruption(ImageChange):
    """A change that comes in five strengths."""

    amounts: ClassVar[tuple[float, float, float, float, float]]

    strength: int = Field(3, ge=1, le=5, description="From 1, which is slight, to 5.")

    @property
    def amount(self) -> float:
        return self.amounts[self.strength - 1]

    def either_way(self, rng: np.random.Generator) -> float:
        return self.amount if rng.random() < 0.5 else -self.amount

    def __str__(self) -> str:
        return f"{super().__str__()} at strength {self.strength}"


def moved(pixels: Pixels, *, degrees: float = 0, shear: float = 0, down: float = 0, right: float = 0) -> Pixels:
    """Turned and sheared about the centre, and shifted by shares of its size. The edge's colour fills the gaps."""
    from scipy.ndimage import affine_transform

    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    matrix = np.array([[cos, sin], [-sin, cos]]) @ np.array([[1, 0], [shear, 1]])
    size = np.array(pixels.shape[1:])
    centre = (size - 1) / 2
    offset = centre - matrix @ (centre + size * (down, right))
    return np.stack([affine_transform(channel, matrix, offset, order=1, mode="nearest") for channel in pixels])


class Rotate(Corruption):
    """Turn each image left or right, by 5, 10, 15, 25 or 40 degrees."""

    amounts = (5, 10, 15, 25, 40)
    kind: Literal["rotate"] = "rotate"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        return moved(pixels, degrees=self.either_way(rng))


class Shear(Corruption):
    """Slant each image left or right, by 5, 10, 20, 30 or 45% of its height."""

    amounts = (0.05, 0.1, 0.2, 0.3, 0.45)
    kind: Literal["shear"] = "shear"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        return moved(pixels, shear=self.either_way(rng))


class Shift(Corruption):
    """Move each image in any direction, by 2, 5, 10, 15 or 20% of its size."""

    amounts = (0.02, 0.05, 0.1, 0.15, 0.2)
    kind: Literal["shift"] = "shift"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        bearing = rng.uniform(0, 2 * math.pi)
        return moved(pixels, down=self.amount * math.sin(bearing), right=self.amount * math.cos(bearing))


class Flip(ImageChange):
    """Mirror each image."""

    kind: Literal["flip"] = "flip"
    direction: Literal["horizontal", "vertical"] = Field("horizontal", description="`horizontal` swaps left and right.")

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        return np.flip(pixels, 2 if self.direction == "horizontal" else 1)

    def __str__(self) -> str:
        return f"{self.direction} {super().__str__()}"


class Brightness(Corruption):
    """Lighten or darken each image, by 5, 10, 20, 30 or 40% of the way from black to white."""

    amounts = (0.05, 0.1, 0.2, 0.3, 0.4)
    kind: Literal["brightness"] = "brightness"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        return pixels + np.float32(self.either_way(rng))


class Contrast(Corruption):
    """Fade each image towards its mean, leaving 75, 50, 40, 30 or 15% of its contrast."""

    amounts = (0.75, 0.5, 0.4, 0.3, 0.15)
    kind: Literal["contrast"] = "contrast"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        mean = np.float32(pixels.mean())
        return mean + (pixels - mean) * np.float32(self.amount)


class PixelNoise(Corruption):
    """Add normal noise, with a standard deviation of 4, 8, 12, 18 or 26% of the way from black to white."""

    amounts = (0.04, 0.08, 0.12, 0.18, 0.26)
    kind: Literal["pixel_noise"] = "pixel_noise"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        return pixels + rng.standard_normal(pixels.shape, np.float32) * np.float32(self.amount)


class Blur(Corruption):
    """Blur with a Gaussian of 0.5, 1, 2, 3 or 5 pixels."""

    amounts = (0.5, 1, 2, 3, 5)
    kind: Literal["blur"] = "blur"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        from scipy.ndimage import gaussian_filter

        return gaussian_filter(pixels, self.amount, mode="nearest", axes=(1, 2))


class Pixelate(Corruption):
    """Give each square of 2, 3, 4, 6 or 8 pixels a side its mean colour."""

    amounts = (2, 3, 4, 6, 8)
    kind: Literal["pixelate"] = "pixelate"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        for axis in (1, 2):
            starts = np.arange(0, pixels.shape[axis], int(self.amount))
            sides = np.diff(starts, append=pixels.shape[axis])
            sums = np.add.reduceat(pixels, starts, axis).repeat(sides, axis)
            pixels = np.asarray(sums / np.expand_dims(sides.repeat(sides), (0, 3 - axis)), np.float32)
        return pixels


class Jpeg(Corruption):
    """Save each image as a JPEG, at a quality of 60, 40, 25, 15 or 7."""

    amounts = (60, 40, 25, 15, 7)
    kind: Literal["jpeg"] = "jpeg"

    def repaint(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        colours = decode(encode(pixels[:3], "JPEG", quality=int(self.amount)))
        return np.concatenate([colours, pixels[3:]])
