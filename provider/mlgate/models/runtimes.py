"""Run a batch of tensors through PyTorch or ONNX Runtime."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mlgate.errors import UnreachableError
from mlgate.extras import import_extra
from mlgate.stats.rows import Array

_ONNX_TYPES = {"float": "float32", "double": "float64", "string": "object"}


class TorchRuntime:
    inputs = None
    size = None
    batch_size = None

    def __init__(self, module: Any) -> None:
        self.module = module
        self.channels = next((weights.shape[1] for weights in module.parameters() if weights.ndim == 4), None)

    def takes_text(self, index: int) -> bool:
        return False

    def arranged(self, images: Array) -> Array:
        return images

    def run(self, tensors: list[Array]) -> list[Array]:
        torch = import_extra("torch", "vision")
        with self.evaluating(), torch.no_grad():
            outputs = self.forward(self.placed(torch.tensor(np.ascontiguousarray(tensors[0])))).cpu()
        return [(outputs.double() if outputs.is_floating_point() else outputs).numpy()]

    def placed(self, tensor: Any) -> Any:
        """On the module's device, and in its precision unless they are the indexes that an embedding takes."""
        weights = next(self.module.parameters(), tensor.new_zeros(0).float())
        is_index = not tensor.is_floating_point() and self.layers("Embedding", "EmbeddingBag")
        return tensor.to(weights.device).long() if is_index else tensor.to(weights)

    def layers(self, *kinds: str) -> dict[str, Any]:
        """By name, the layers of these classes of `torch.nn`."""
        classes = tuple(getattr(import_extra("torch.nn", "vision"), kind) for kind in kinds)
        return {name: layer for name, layer in self.module.named_modules() if isinstance(layer, classes)}

    def forward(self, tensor: Any) -> Any:
        """The module's first output, which for a model from Transformers is its logits."""
        outputs = self.module(tensor)
        outputs = list(outputs.values()) if isinstance(outputs, Mapping) else outputs
        return outputs[0] if isinstance(outputs, tuple | list) else outputs

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """With dropout off and batch statistics fixed, and then as it was. An exported module refuses `eval()`."""
        training = [layer for layer in self.module.modules() if getattr(layer, "training", False)]
        for layer in training:
            layer.training = False
        try:
            yield
        finally:
            for layer in training:
                layer.training = True


class OnnxRuntime:
    def __init__(self, model: Any) -> None:
        if isinstance(model, str | os.PathLike) and not Path(model).is_file():
            raise UnreachableError(f"There is no model at {model}.")
        if not hasattr(model, "get_inputs"):
            source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
            model = import_extra("onnxruntime", "onnx").InferenceSession(source, providers=["CPUExecutionProvider"])
        self._session, self._declared = model, model.get_inputs()
        self.inputs = [each.name for each in self._declared] if len(self._declared) > 1 else None

        shape = [side if isinstance(side, int) and side > 0 else None for side in self._declared[0].shape]
        self.batch_size = shape[0] if shape else None
        self._channels_last = len(shape) == 4 and shape[1] not in (1, 3) and shape[3] in (1, 3)
        sides: list[int | None] = shape[1:] if len(shape) == 4 else [None, None, None]
        channels, height, width = (sides[2], sides[0], sides[1]) if self._channels_last else sides
        self.channels: int | None = channels
        self.size = (height, width) if height and width else None

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled, but knows what it was made from."""
        session = self._session
        return OnnxRuntime, (session._model_path or session._model_bytes,)

    def takes_text(self, index: int) -> bool:
        return _dtype(self._declared[index]).kind == "O"

    def arranged(self, images: Array) -> Array:
        """In the layout that the model declares, and from 0 to 255 if it takes 8 bits."""
        images = np.rint(images * 255) if _dtype(self._declared[0]) == np.uint8 else images
        return images.transpose(0, 2, 3, 1) if self._channels_last else images

    def run(self, tensors: list[Array]) -> list[Array]:
        rows, feed = len(tensors[0]), {}
        for declared, tensor in zip(self._declared, tensors, strict=True):
            # A model that was exported for one size of batch takes no other.
            filled = np.resize(tensor, (self.batch_size, *tensor.shape[1:])) if self.batch_size else tensor
            feed[declared.name] = (filled.ravel() if len(declared.shape) == 1 else filled).astype(_dtype(declared))
        return [np.asarray(output)[:rows] for output in self._session.run(None, feed)]


def _dtype(declared: Any) -> np.dtype[Any]:
    name = declared.type.removeprefix("tensor(").removesuffix(")")
    return np.dtype(_ONNX_TYPES.get(name, name))
