"""PyTorch modules as ONNX files."""

import warnings


def exported(module, example, folder, *, is_fixed=False):
    import torch

    path = folder / "model.onnx"
    with warnings.catch_warnings(action="ignore"):
        axes = None if is_fixed else {"x": {0: "rows"}}
        torch.onnx.export(module, (torch.tensor(example),), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    return path


def quantised(path):
    from onnxruntime.quantization import QuantType, quantize_dynamic

    quantize_dynamic(path, path.with_stem("int8"), weight_type=QuantType.QUInt8)
    return path.with_stem("int8")
