"""Runs in a model's own interpreter, where mlgate is not installed: loads the model, and answers over pipes.

Messages hold only Python's built-in types, because the two sides' NumPy and pandas may differ.
"""

from __future__ import annotations

import os
import pickle
import re
import sys
import warnings
from importlib import metadata, util
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd


def send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, protocol=4)
    pipe.flush()


def pack(values: Any) -> Any:
    if values is None:
        return None
    if isinstance(values, dict):
        return {name: pack(each) for name, each in values.items()}
    array = np.asarray(values)
    if array.dtype.kind != "O":
        return array.dtype.str, array.shape, array.tobytes()
    return "O", array.shape, [item.item() if isinstance(item, np.generic) else item for item in array.ravel()]


def unpack(packed: Any) -> Any:
    if packed is None:
        return None
    if isinstance(packed, dict):
        return {name: unpack(each) for name, each in packed.items()}
    dtype, shape, content = packed
    flat = np.fromiter(content, object, len(content)) if dtype == "O" else np.frombuffer(content, dtype).copy()
    return flat.reshape(shape)


def pack_column(column: pd.Series[Any]) -> tuple[Any, ...]:
    """With its pandas type, which an array would lose."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "category", pack(column.cat.codes), pack_column(pd.Series(dtype.categories)), dtype.ordered
    if isinstance(dtype, pd.IntervalDtype):
        ends = pd.IntervalIndex(column.tolist(), dtype=dtype)
        return "interval", pack_column(pd.Series(ends.left)), pack_column(pd.Series(ends.right)), dtype.closed
    if isinstance(dtype, pd.DatetimeTZDtype):
        return "zoned", pack(column.dt.tz_convert(None)), dtype.tz
    if isinstance(dtype, np.dtype):
        return "plain", pack(column), str(dtype)
    # The other pandas may not have `str`, and then holds text in its own usual way.
    return "plain", pack(column.astype(object)), None if str(dtype) == "str" else str(dtype)


def unpack_column(kind: str, values: Any, *rest: Any) -> pd.Series[Any]:
    if kind == "category":
        return pd.Series(pd.Categorical.from_codes(unpack(values), pd.Index(unpack_column(*rest[0])), rest[1]))
    if kind == "interval":
        return pd.Series(pd.IntervalIndex.from_arrays(unpack_column(*values), unpack_column(*rest[0]), rest[1]))
    if kind == "zoned":
        return pd.Series(pd.DatetimeIndex(unpack(values), tz="UTC").tz_convert(rest[0]))
    return pd.Series(unpack(values), dtype=rest[0])


def mismatched_requirements(folder: Path) -> list[str]:
    """The model's pinned requirements that this interpreter does not meet."""
    from packaging.requirements import InvalidRequirement, Requirement

    listing, mismatches = folder / "requirements.txt", []
    for line in listing.read_text(encoding="utf-8").splitlines() if listing.exists() else ():
        try:
            wanted = Requirement(re.sub(r"\s+(#|--).*", "", line))
        except InvalidRequirement:
            continue  # A comment, an option or a file pins no version.
        if wanted.marker and not wanted.marker.evaluate():
            continue
        installed = _installed_version(wanted.name)
        if installed is None or not wanted.specifier.contains(installed, prereleases=True):
            mismatches.append(f"{wanted.name}{wanted.specifier} ({installed or 'not'} installed)")
    return mismatches


def _installed_version(name: str) -> str | None:
    for distribution in (name, f"{name}-cpu", f"{name}-skinny"):
        try:
            return metadata.version(distribution)
        except metadata.PackageNotFoundError:
            continue
    return None


def _import_predictors() -> Any:
    """The package beside this file, without the packages around it."""
    spec = util.spec_from_file_location("mlgate_predictors", Path(__file__).with_name("predictors") / "__init__.py")
    assert spec
    assert spec.loader
    sys.modules[spec.name] = package = util.module_from_spec(spec)
    spec.loader.exec_module(package)
    return package


def serve(folder: str) -> None:
    # Whatever the model prints must not get into the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    import mlflow.pyfunc

    send(replies, mismatched_requirements(Path(folder)))
    predictors = _import_predictors()
    try:
        predictor = predictors.predictor_for(mlflow.pyfunc.load_model(folder))
    except Exception as error:
        return send(replies, predictors.reason_for_not_loading(error))
    send(replies, predictor.facts())

    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        columns = pickle.load(sys.stdin.buffer)
        try:
            answer = predictor.predict(pd.DataFrame({name: unpack_column(*each) for name, each in columns.items()}))
            send(replies, [pack(part) for part in answer])
        except Exception as error:
            send(replies, predictors.reason_for(error))
    return None


if __name__ == "__main__":
    serve(sys.argv[2])
