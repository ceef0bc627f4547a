import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from PIL import Image

import mlgate
from mlgate import images
from mlgate.changes import built_in_changes
from mlgate.changes.images import Corruption, moved
from mlgate.errors import CheckError
from mlgate.images import cells_of, read_image

CORRUPTIONS = [kind for kind, cls in built_in_changes().items() if issubclass(cls, Corruption)]


@pytest.fixture(scope="module")
def photo():
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg")[100:228:2, 100:260:2].copy()


def changed(values, kind, **options):
    change = built_in_changes()[kind](column="image", **options)
    return change.alter(values, values, np.random.default_rng(0))


def png(array):
    file = io.BytesIO()
    Image.fromarray(array).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize("kind", CORRUPTIONS)
def test_each_strength_takes_an_image_further_than_the_last(kind):
    down, across = np.mgrid[:64, :80]
    photo = np.stack([3 * down, 3 * across, 2 * np.hypot(down - 20, across - 30)], axis=2).astype(np.uint8)
    values = pl.Series(photo[None])
    results = [changed(values, kind, strength=strength) for strength in range(1, 6)]
    distances = [np.abs(each.to_numpy().astype(int) - photo).mean() for each in results]

    assert {each.dtype for each in results} == {values.dtype}
    assert np.all(np.diff([0, *distances]) > 0)


@pytest.mark.parametrize("kind", [*CORRUPTIONS, "flip"])
def test_every_form_of_an_image_is_changed_alike(kind, photo, tmp_path):
    (tmp_path / "photo.png").write_bytes(png(photo))
    expected = changed(pl.Series(photo[None]), kind).to_numpy()[0]

    for file in (str(tmp_path / "photo.png"), png(photo)):
        assert np.array_equal(read_image(changed(pl.Series([file]), kind)[0]), expected)
    channels_first = changed(pl.Series(photo.transpose(2, 0, 1)[None] / 255), kind).to_numpy()[0]
    assert np.abs(channels_first.transpose(1, 2, 0) * 255 - expected).max() < 0.51
    assert [path.name for path in tmp_path.iterdir()] == ["photo.png"]


def test_changes_agree_with_pillow_and_numpy(photo):
    grey = photo[:, :64, 0]
    values, pixels = pl.Series(grey[None]), grey[None].astype(np.float32)
    turned = np.asarray(Image.fromarray(grey).rotate(15, Image.Resampling.BILINEAR))

    assert np.abs(moved(pixels, degrees=15)[0] - turned)[16:48, 16:48].max() < 1.5
    assert np.array_equal(moved(pixels, right=1 / 8)[0, :, 8:], grey[:, :-8])
    assert np.array_equal(changed(values, "flip").to_numpy()[0], grey[:, ::-1])
    blocks = changed(values, "pixelate", strength=3).to_numpy()[0]
    assert np.abs(blocks[::4, ::4].astype(int) - np.asarray(Image.fromarray(grey).reduce(4))).max() <= 1


def test_a_function_gets_arrays_from_a_pandas_column_of_images_of_any_size(photo):
    for cells in ([photo, photo[::-1]], [photo, photo[:20]]):
        seen = []

        def model(rows, seen=seen):
            seen.append(rows["image"].tolist())
            return [0, 1]

        policy = {"gate": [{"check": "invariance", "change": {"kind": "flip", "column": "image"}}]}
        assert mlgate.gate(model, policy, pd.DataFrame({"image": cells})).verdict == "pass"
        for cell, before, after in zip(cells, *seen, strict=True):
            assert np.array_equal(before, cell)
            assert np.array_equal(after, cell[:, ::-1])
            assert after.dtype == np.uint8


def test_pixels_keep_their_own_scale_and_missing_images_stay_missing():
    values = pl.Series([[[0, 16], [8, 8]], None])

    first, second = cells_of(changed(values, "contrast", strength=2))

    assert first.tolist() == [[4, 12], [8, 8]]
    assert second is None


def test_a_photo_is_read_upright(photo, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(photo).save(tmp_path / "sideways.png", exif=exif)

    assert np.array_equal(read_image(tmp_path / "sideways.png"), np.rot90(photo, -1))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["s3cr3t/none.png"], "No such file"),
        ([b"s3cr3t"], "not an image"),
        ([png(np.full((4, 4), 40_000, np.uint16))], "more than 8 bits"),
        ([1.5], "holds no images"),
        ([[1.0, 2.0]], "holds no images"),
        (np.zeros((1, 5, 6, 7)), "is no image"),
        (np.full((1, 2, 2), np.nan), "missing or infinite"),
    ],
)
def test_what_is_no_image_is_refused_with_the_cause_and_no_value(cells, cause):
    with pytest.raises(CheckError, match=cause) as raised:
        changed(pl.Series("image", cells), "blur")

    assert "s3cr3t" not in str(raised.value)


def test_too_many_altered_images_are_refused(photo, monkeypatch):
    monkeypatch.setattr(images, "MAX_BYTES", photo.nbytes)

    with pytest.raises(CheckError, match="use fewer or smaller ones"):
        changed(pl.Series(np.stack([photo, photo])), "blur")


def test_the_fingerprint_of_images_follows_their_pixels_and_not_their_order(photo):
    def fingerprint(*photos):
        rows = pl.DataFrame({"image": np.stack(photos)})
        return mlgate.gate(lambda rows: [0, 1], {"gate": [{"check": "valid_output"}]}, rows).data.fingerprint

    touched = photo.copy()
    touched[5, 5, 0] ^= 1

    assert fingerprint(photo, touched) == fingerprint(touched, photo) != fingerprint(photo, photo)
