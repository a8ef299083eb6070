"""From the bytes of an ONNX file to the graphs that OpenVINO compiles."""

import io
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from speaker_age.errors import DataError
from speaker_age.models import padding
from speaker_age.models.ports import sizes_of

OUTPUT_NAMES = {"embedding", "embeddings", "embs"}


class Facts(NamedTuple):
    """What a caller needs to know about the graphs, in types that survive a round trip through JSON."""

    metadata: dict[str, str]
    input_shape: list[int | None]
    is_masked: bool = False  # the graph `whole` takes a batch and its mask, as in padding.py
    dimensions: int = 0  # of the embedding; 0 if the graph doesn't fix it
    # The trunk is the frame-level tensor that the embedding is pooled from. This is its [time axis, offset, stride].
    trunk: list[int] | None = None


class Graphs(NamedTuple):
    facts: Facts
    whole: Any  # from the input to the embedding, and to the trunk if that is known
    pooling: Any = None  # from the trunk to the embedding


def read_model(onnx: bytes, runtime: ModuleType) -> Any:
    reader = runtime.frontend.FrontEndManager().load_by_framework("onnx")
    model = reader.convert(reader.load(io.BytesIO(onnx)))
    _fold_constants(model)
    _mend_pooling(model)
    return model


def graphs_of(model: Any, runtime: ModuleType) -> Graphs:
    if len(model.inputs) != 1 or not model.input().element_type.is_real():
        raise DataError(
            "not a speaker model, which has one input, of real numbers; its inputs are: "
            + (", ".join(port.any_name for port in model.inputs) or "none")
        )
    outputs = [port for port in model.outputs if len(model.outputs) == 1 or port.names & OUTPUT_NAMES]
    if len(outputs) != 1:
        raise DataError(f"it has {len(model.outputs)} outputs, and not exactly one is named embedding or embs")
    for result in model.get_results():
        if result.output(0) != outputs[0]:
            model.remove_result(result)
    stated = model.get_rt_info(["framework"]).value if model.has_rt_info("framework") else {}
    facts = Facts({key: str(value) for key, value in stated.items()}, sizes_of(model.input()))
    if (masked := padding.masked(model, runtime)) is None:
        return Graphs(facts, model)
    sizes = sizes_of(masked.model.output(0))
    dimensions = (sizes[1] or 0) if len(sizes) == 2 else 0
    return Graphs(
        facts._replace(is_masked=True, dimensions=dimensions, trunk=masked.trunk), masked.model, masked.pooling
    )


def _fold_constants(model: Any) -> None:
    """Fold the constants once here, rather than in each compilation."""
    passes = import_module("openvino.passes")
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(model)


def _mend_pooling(model: Any) -> None:
    """Round a pooling's length up by padding its input, which gives the same numbers.

    OpenVINO 2026.5 takes an input shorter than the window to have no output, skips all that follows, and returns the
    previous call's result. That happens to CAM++ on under 2 s of speech.
    """
    for node in model.get_ops():
        if node.get_type_name() not in ("AvgPool", "MaxPool"):
            continue
        own = node.get_attributes()
        is_padded = own["auto_pad"] != "explicit" or any(own["pads_begin"] + own["pads_end"])
        if own["rounding_type"] != "floor" and not is_padded and np.less_equal(own["strides"], own["kernel"]).all():
            node.set_attribute("pads_end", [stride - 1 for stride in own["strides"]])
            node.set_attribute("rounding_type", "floor")
            if "exclude-pad" in own:
                node.set_attribute("exclude-pad", True)
    model.validate_nodes_and_infer_types()
