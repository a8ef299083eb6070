"""Questions about the tensors of a network's graph, which OpenVINO calls ports."""

from typing import Any


def sizes_of(port: Any) -> list[int | None]:
    """The tensor's shape, with None for a dynamic axis."""
    shape = port.partial_shape
    return [size.get_length() if size.is_static else None for size in shape] if shape.rank.is_static else []


def last_frame_tensor(model: Any) -> Any:
    """The last tensor along time through which alone the input reaches the output. The batch's size must be fixed.

    In a speaker model, this is what the statistics are pooled from. It may be the input itself.
    """
    needed = {model.get_results()[0].input_value(0)}
    for node in reversed(model.get_ordered_ops()):
        if len(needed) == 1 and len(sizes := sizes_of(*needed)) > 2 and None in sizes:
            break
        if needed.intersection(node.outputs()):
            needed.difference_update(node.outputs())
            needed.update(port for port in node.input_values() if port.node.get_type_name() != "Constant")
    (port,) = needed
    return port
