"""A column of images, held as files, as encoded bytes or as arrays, and its pixels."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from mlgate.errors import CheckError
from mlgate.extras import import_extra

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Pixels = NDArray[np.float32]
"""Channels, height and width, from 0 for black to 1 for white. A batch has the images first."""

Layout = Literal["HW", "HWC", "CHW"]

MAX_BYTES = 4 * 2**30
"""Altered images are held in memory."""

_PNG = "data:image/png;base64,"
_IMAGE_FILE = re.compile(r"^data:image/|\.(png|jpe?g|webp|bmp|gif|tiff?|avif|p[gp]m)$", re.IGNORECASE)
_CHANNELS = (1, 3, 4)


def read_image(cell: str | bytes | os.PathLike[str]) -> Any:
    """A path, encoded bytes or a `data:` URI as an upright Pillow image, in grey or RGB."""
    pillow, operations = import_extra("PIL.Image", "vision"), import_extra("PIL.ImageOps", "vision")
    if not isinstance(cell, str | bytes | os.PathLike):
        raise CheckError("An image is missing.")
    try:
        if isinstance(cell, str) and cell.startswith("data:"):
            cell = base64.b64decode(cell.partition(",")[2])
        with pillow.open(io.BytesIO(cell) if isinstance(cell, bytes) else cell) as image:
            if image.mode.startswith(("I", "F")):
                raise CheckError("An image has more than 8 bits a channel; give such images as arrays.")
            return operations.exif_transpose(image).convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    except (OSError, ValueError, pillow.DecompressionBombError) as error:
        # The path is a value of a row, so it is not told.
        cause = getattr(error, "strerror", None) or "it is damaged, too large or not an image"
        raise CheckError(f"An image cannot be read: {cause}.") from None


def decode(cell: str | bytes, size: tuple[int, int] | None = None, channels: int | None = None) -> Pixels:
    """A file's pixels, resized to a height and width, and in 1 or 3 channels, if those are given."""
    image = read_image(cell)
    image = image.convert("L" if channels == 1 else "RGB") if channels else image
    image = image.resize(size[::-1], import_extra("PIL.Image", "vision").Resampling.BILINEAR) if size else image
    return from_8_bits(np.asarray(image))


def encode(pixels: Pixels, file_format: str = "PNG", **settings: Any) -> bytes:
    """One or three channels as the bytes of a file."""
    levels, file = np.rint(pixels.clip(0, 1) * 255).astype(np.uint8), io.BytesIO()
    image = import_extra("PIL.Image", "vision").fromarray(_laid_out(levels, "HW" if len(levels) == 1 else "HWC"))
    image.save(file, file_format, compress_level=1, **settings)
    return file.getvalue()


def data_uri(pixels: Pixels) -> str:
    return _PNG + base64.b64encode(encode(pixels)).decode()


def from_8_bits(array: NDArray[Any]) -> Pixels:
    return channels_first(array).astype(np.float32) / np.float32(255)


def layout_of(shape: tuple[int, ...]) -> Layout | None:
    """None if an array of this shape is no image."""
    if len(shape) == 3:
        return "HWC" if shape[2] in _CHANNELS else "CHW" if shape[0] in _CHANNELS else None
    return "HW" if len(shape) == 2 else None


def channels_first(array: NDArray[Any]) -> NDArray[Any]:
    layout = layout_of(array.shape)
    if layout is None:
        raise CheckError(
            f"An array of shape {array.shape} is no image, which has a height, a width and 1 to 4 channels."
        )
    return array[None] if layout == "HW" else array.transpose(2, 0, 1) if layout == "HWC" else array


def _laid_out(pixels: Any, layout: Layout) -> Any:
    return (
        pixels[..., 0, :, :]
        if layout == "HW"
        else pixels.swapaxes(-3, -2).swapaxes(-2, -1)
        if layout == "HWC"
        else pixels
    )


def cells_of(values: pl.Series) -> list[Any]:
    """A column's values, with each nested one as a single NumPy array."""
    import polars as pl

    if not isinstance(values.dtype, pl.Array | pl.List):
        return values.to_list()
    if isinstance(values.dtype, pl.Array) and not values.has_nulls():
        return list(values.to_numpy())
    dtype = pl.Series(dtype=_innermost(values)).to_numpy().dtype
    try:
        return [None if cell is None else np.array(cell, dtype) for cell in values.to_list()]
    except (TypeError, ValueError):
        raise CheckError(f"{values.name} holds an array with gaps, or with rows of different lengths.") from None


def holds_grids(values: pl.Series) -> bool:
    """Whether each value is an array of numbers with two or more dimensions."""
    return hasattr(getattr(values.dtype, "inner", None), "inner") and _innermost(values).is_numeric()


def holds_images(values: pl.Series) -> bool:
    """Going by the column's type and its first value."""
    if (present := values.drop_nulls()).is_empty():
        return False
    if holds_grids(values):
        return layout_of(cells_of(present.head(1))[0].shape) is not None
    return isinstance(present[0], bytes) or (isinstance(present[0], str) and bool(_IMAGE_FILE.search(present[0])))


def as_frame(rows: pl.DataFrame) -> pd.DataFrame:
    """For a model. pandas would get each row of an image as an array of its own."""
    import pandas as pd

    def column(values: pl.Series) -> pd.Series[Any]:
        return pd.Series(cells_of(values), dtype=object) if holds_grids(values) else values.to_pandas()

    return pd.DataFrame({each.name: column(each) for each in rows}) if any(map(holds_grids, rows)) else rows.to_pandas()


def _innermost(values: pl.Series) -> Any:
    dtype: Any = values.dtype
    while hasattr(dtype, "inner"):
        dtype = dtype.inner
    return dtype


@dataclass(frozen=True)
class ImageColumn:
    """How a column holds its images, so that altered ones can be put back in the same form."""

    layout: Layout | None = None
    """None for files."""
    black: float = 0
    white: float = 255
    is_8_bit: bool = True

    @classmethod
    def of(cls, values: pl.Series) -> ImageColumn:
        """Files and 8-bit arrays run from 0 to 255. Other arrays run from 0 to 1, or as far as their values do."""
        import polars as pl

        if values.dtype in (pl.String, pl.Categorical, pl.Binary):
            return cls()
        arrays = [cell for cell in cells_of(values) if cell is not None] if holds_grids(values) else []
        if not arrays:
            raise CheckError(f"{values.name} holds no images: paths, bytes, or arrays with a height and a width.")
        channels_first(arrays[0])
        if arrays[0].dtype == np.uint8:
            return cls(layout_of(arrays[0].shape))
        black, white = np.min([0, *(each.min() for each in arrays)]), np.max([1, *(each.max() for each in arrays)])
        if not np.isfinite(white - black):
            raise CheckError(f"{values.name} holds pixels that are missing or infinite.")
        return cls(layout_of(arrays[0].shape), float(black), float(white), is_8_bit=False)

    def read(self, cell: Any, size: tuple[int, int] | None = None, channels: int | None = None) -> Pixels:
        """`size` and `channels` apply to files."""
        if self.layout is None or cell is None:
            return decode(cell, size, channels)
        return np.asarray((channels_first(cell) - self.black) / (self.white - self.black), np.float32)

    def stored(self, pixels: Any) -> Any:
        """Pixels, as an array or a tensor, in the layout and on the scale of the column's arrays."""
        return _laid_out(pixels, self.layout or "CHW") * (self.white - self.black) + self.black

    def levels(self, values: pl.Series) -> float | None:
        """How many steps lie between black and white, if pixels are whole numbers."""
        return self.white - self.black if self.is_8_bit or _innermost(values).is_integer() else None

    def write(self, images: Iterable[Pixels | None], like: pl.Series) -> pl.Series:
        """A column like this one, whose own value stays in place of None. No file is made: a path becomes a URI."""
        import polars as pl

        cells, size = [], 0
        for image, old in zip(images, cells_of(like), strict=True):
            cells.append(cell := old if image is None else self._cell(image.clip(0, 1), old))
            size += 0 if cell is None else len(cell) if self.layout is None else cell.nbytes
            if size > MAX_BYTES:
                raise CheckError(f"The altered images take over {MAX_BYTES // 2**30} GB; use fewer or smaller ones.")
        if self.layout is None:
            return pl.Series(like.name, cells)
        if isinstance(like.dtype, pl.Array) and not like.has_nulls():
            return pl.Series(like.name, np.stack(cells))
        return pl.Series(like.name, [None if cell is None else cell.tolist() for cell in cells], like.dtype)

    def _cell(self, image: Pixels, old: Any) -> Any:
        if self.layout is None:
            return encode(image) if isinstance(old, bytes) else data_uri(image)
        array = self.stored(image)
        return (array if old.dtype.kind == "f" else np.rint(array)).astype(old.dtype)


def stacked(arrays: list[NDArray[Any]]) -> NDArray[Any]:
    if len({array.shape for array in arrays}) > 1:
        raise CheckError("The images or arrays differ in size. For files, give the model as Network(model, size=...).")
    return np.stack(arrays)
