"""Rewrite a network so that what is the same for all the steps of a segment is computed once for the segment.

CAM++ averages each segment of 100 steps, copies the average to the segment's steps, and only then passes it through two
small layers, in each of its 52 blocks. Copying after those layers gives the same numbers for a hundredth of their work.
"""

from types import ModuleType
from typing import Any

import numpy as np

from speaker_age.models.ports import sizes_of

COPYING = ("Unsqueeze", "Broadcast", "Reshape", "Slice")  # PyTorch's unsqueeze, expand and reshape, and a trim
STEP_BY_STEP = {"Add", "Subtract", "Multiply", "Relu", "Sigmoid", "Tanh", "Convolution"}


def segment_numbers(mask: Any, size: int, ops: ModuleType) -> Any:
    """[T]: the segment of each step of a mask of [B, 1, T]."""
    zero, one, divisor = (ops.constant(np.int32(number)) for number in (0, 1, size))
    return ops.divide(ops.range(zero, ops.gather(ops.shape_of(mask, "i32"), 2, 0), one, "i32"), divisor).output(0)


def copy_late(averages: Any, size: int, numbers: Any, ops: ModuleType) -> None:
    """`averages` is [B, C, segments], and `numbers` is from `segment_numbers`. Any other use is left alone."""
    if (copied := _copied_to_steps(averages, size)) is None:
        return
    last = copied
    while (node := _only_reader(last)) is not None and _is_step_by_step(node, last):
        last = node.output(0)
    if last == copied:
        return
    readers, late = last.get_target_inputs(), ops.gather(last, numbers, 2).output(0)
    for reader in readers:
        reader.replace_source_output(late)
    for reader in copied.get_target_inputs():
        reader.replace_source_output(averages)


def _only_reader(port: Any) -> Any:
    """The one node that reads this tensor's values, not just its shape; None if there isn't exactly one."""
    readers = [each.get_node() for each in port.get_target_inputs() if each.get_node().get_type_name() != "ShapeOf"]
    return readers[0] if len(readers) == 1 else None


def _copied_to_steps(averages: Any, size: int) -> Any:
    """The tensor in which each average stands `size` times in a row, trimmed to the steps that were averaged."""
    ports = [averages]
    for kind in COPYING:
        if (node := _only_reader(ports[-1])) is None or node.get_type_name() != kind:
            return None
        ports.append(node.output(0))
    own = sizes_of(averages)
    if [sizes_of(port) for port in ports[1:]] != [[*own, 1], [*own, size], own, own]:
        return None
    start, _, step, *_ = (port.node for port in ports[-1].node.input_values()[1:])
    is_stated = start.get_type_name() == step.get_type_name() == "Constant"
    return ports[-1] if is_stated and (start.get_data().tolist(), step.get_data().tolist()) == ([0], [1]) else None


def _is_step_by_step(node: Any, port: Any) -> bool:
    """Whether the node treats every step alike: its other inputs don't vary in time, or are weights of width one."""
    others = [sizes_of(other) for other in node.input_values() if other != port]
    is_unshared = len(port.get_target_inputs()) == 1
    return is_unshared and node.get_type_name() in STEP_BY_STEP and all(sizes[-1:] in ([], [1]) for sizes in others)
