"""Rounding a network's weights to bfloat16."""

from types import ModuleType
from typing import Any

import numpy as np

from speaker_age.arrays import Floats
from speaker_age.compiled import kernel


def round_weights(model: Any, runtime: ModuleType) -> None:
    """Round each convolution's weights in place. The runtime's own rounding gives CAM++ 1.5 times the error."""
    for node in model.get_ops():
        if node.get_type_name() == "Convolution" and node.input_value(1).node.get_type_name() == "Constant":
            weights = node.input_value(1).node.get_data()
            rounded = round_keeping_sums(weights.reshape(len(weights), -1)).reshape(weights.shape)
            node.input(1).replace_source_output(runtime.opset13.constant(rounded).output(0))


@kernel
def round_keeping_sums(weights: Floats) -> Floats:
    """Round [outputs, inputs] to bfloat16, carrying each rounding error to the next weight in its row.

    A layer's inputs have much the same mean, so errors that cancel in a row's sum mostly cancel in its output too.
    """
    rounded = np.empty_like(weights)
    for row in range(len(weights)):
        error = np.float32(0)
        for column in range(weights.shape[1]):
            wanted = np.float32(weights[row, column] + error)
            rounded[row, column] = np.uint32((wanted.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
            error = wanted - rounded[row, column]
    return rounded
