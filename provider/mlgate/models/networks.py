"""Neural networks, in PyTorch or ONNX: from columns to tensors, and from logits to scores."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from mlgate.errors import CheckError, UsageError
from mlgate.extras import import_extra
from mlgate.images import decode, from_8_bits, layout_of, stacked
from mlgate.models.classes import in_order, match_labels
from mlgate.models.predictors import Answer, Predictor, interpret
from mlgate.models.runtimes import OnnxRuntime, TorchRuntime
from mlgate.stats.rows import Array

if TYPE_CHECKING:
    import pandas as pd

ROWS_PER_BATCH = 4_096
IMAGES_PER_BATCH = 32


class Network(Predictor):
    """A PyTorch module or an ONNX model, with what it does not say about itself.

    `inputs` are the columns that it reads, in order, and `classes` the labels of its outputs, which are otherwise the
    target's, sorted. Image files are resized to `size`, a height and a width. `mean` and `std` normalise each channel
    of an image, from pixels that run from 0 to 1. Unless `outputs` says which, the first rows scored show whether it
    gives logits or probabilities.
    """

    def __init__(
        self,
        model: Any,
        *,
        inputs: str | Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        size: int | Sequence[int] | None = None,
        mean: float | Sequence[float] = 0,
        std: float | Sequence[float] = 1,
        outputs: Literal["logits", "probabilities"] | None = None,
    ) -> None:
        if not is_network(model):
            raise UsageError(
                f"A Network is a PyTorch module, or an ONNX file or session, not a {type(model).__name__}."
            )
        if outputs not in (None, "logits", "probabilities"):
            raise UsageError(f"A network's `outputs` are 'logits' or 'probabilities', not {outputs!r}.")
        self.runtime: Any = TorchRuntime(model) if _is_a(model, "torch.nn", "Module") else OnnxRuntime(model)
        self.inputs = [inputs] if isinstance(inputs, str) else inputs or self.runtime.inputs
        self.goes_by_position = not self.inputs
        self.classes = None if classes is None else np.asarray(classes).tolist()
        self.size = self.runtime.size if size is None else (size, size) if isinstance(size, int) else (size[0], size[1])
        self.mean, self.std = (np.asarray(each, np.float32).reshape(-1, 1, 1) for each in (mean, std))
        self.outputs = outputs
        self._gives_one_number = False

    def predict(self, frame: pd.DataFrame) -> Answer:
        batches = [self.runtime.run(tensors) for tensors in self.batches(frame)]
        labels, *others = (np.concatenate(parts) for parts in zip(*batches, strict=True))
        if labels.dtype.kind != "f":  # As a classifier that was converted from scikit-learn gives them.
            scores = interpret(others[0].tolist() if others[0].dtype == object else others[0]) if others else Answer()
            return Answer(labels.ravel(), scores.scores, self.classes or scores.classes)
        values = labels.reshape(len(labels), -1).astype(float)
        self._gives_one_number = values.shape[1] == 1
        if not self._gives_one_number:
            return Answer(scores=self._probabilities(values), classes=self.classes)
        owner = self.classes[-1:] if self.classes else None
        return Answer(scores=self._probabilities(values)[:, 0], classes=owner, unnamed=values[:, 0])

    def logits(self, tensor: Any) -> Any:
        """One for each class, with their gradients, from a PyTorch model that has scored some rows."""
        torch = import_extra("torch", "vision")
        outputs = self.runtime.forward(self.runtime.placed(tensor)).reshape(len(tensor), -1).float().cpu()
        if self.outputs == "probabilities":
            return (torch.cat([1 - outputs, outputs], 1) if self._gives_one_number else outputs).clamp_min(1e-30).log()
        return torch.cat([-outputs, outputs], 1) / 2 if self._gives_one_number else outputs

    def codes(self, classes: tuple[str, ...]) -> Array:
        """For each of the `logits`, the index of its class among the target's."""
        return match_labels(self.classes or (classes if self._gives_one_number else in_order(classes)), classes)

    def batches(self, frame: pd.DataFrame) -> Iterator[list[Array]]:
        """The tensors that the network takes, for a few rows at a time."""
        has_images = any(isinstance(cell, str | bytes) or np.ndim(cell) > 1 for cell in frame.iloc[0])
        rows = self.runtime.batch_size or (IMAGES_PER_BATCH if has_images else ROWS_PER_BATCH)
        for start in range(0, len(frame), rows):
            batch = frame.iloc[start : start + rows]
            if self.runtime.inputs:
                yield [self._tensor(batch[[name]], index) for index, name in enumerate(batch.columns)]
            else:
                yield [self._tensor(batch, 0)]

    def _tensor(self, frame: pd.DataFrame, index: int) -> Array:
        """Files and 8-bit images as torchvision's ToTensor gives them, and anything else as it is stored."""
        if self.runtime.takes_text(index):
            return frame.fillna("").astype(str).to_numpy(object)
        if words := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
            if frame.shape[1] > 1:
                raise CheckError(
                    f"A network takes numbers, or one column of images or arrays, but {words[0]} is among "
                    f"{frame.shape[1]:,} inputs. Name its inputs in the policy's `features`."
                )
            return self._stack(frame.iloc[:, 0].tolist())
        return frame.to_numpy(np.float64, na_value=np.nan)

    def _stack(self, cells: list[Any]) -> Array:
        if not all(isinstance(cell, np.ndarray) for cell in cells):
            images = [decode(cell, self.size, self.runtime.channels) for cell in cells]
        elif cells[0].dtype == np.uint8 and layout_of(cells[0].shape):
            images = list(map(from_8_bits, cells))
        else:
            return stacked(cells)
        return np.asarray(self.runtime.arranged((stacked(images) - self.mean) / self.std))

    def _probabilities(self, values: Array) -> Array:
        from scipy.special import expit, softmax

        if self.outputs is None:
            add_up = values.shape[1] == 1 or np.allclose(values.sum(axis=1), 1, atol=0.05)
            self.outputs = "probabilities" if add_up and values.min() >= 0 and values.max() <= 1 + 1e-6 else "logits"
        if self.outputs == "probabilities":
            return values.clip(0, 1)
        return expit(values) if values.shape[1] == 1 else softmax(values, axis=1)


def is_network(model: Any) -> bool:
    if isinstance(model, str | os.PathLike):
        return os.fspath(model).lower().endswith(".onnx")
    kinds = ("torch.nn", "Module"), ("onnxruntime", "InferenceSession"), ("onnx", "ModelProto")
    return any(_is_a(model, *kind) for kind in kinds)


def _is_a(model: Any, module: str, name: str) -> bool:
    """Without importing the library: if it is not loaded, nothing is of its types."""
    return isinstance(model, getattr(sys.modules.get(module), name, ()))


def network_in(model: Any) -> Network | None:
    """A network as a predictor, also from inside an MLflow model, whose `mlgate` metadata holds its options."""
    if isinstance(model, Network):
        return model
    if is_network(model):
        return Network(model)
    if not (hasattr(model, "get_raw_model") and {"pytorch", "onnx"} & set(model.metadata.flavors)):
        return None
    schema = model.metadata.get_input_schema()
    has_columns = schema and schema.has_input_names() and not schema.is_tensor_spec()
    network = Network(model.get_raw_model(), **(model.metadata.metadata or {}).get("mlgate", {}))
    if has_columns and not network.inputs and all(isinstance(name, str) for name in schema.input_names()):
        network.inputs, network.goes_by_position = schema.input_names(), False
    return network
