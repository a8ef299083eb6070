"""Padding and batches must not show in a network's output. ONNX's own evaluator is the oracle."""

import subprocess
import sys

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from tiny_models import write_convolutional_model, write_model

from speaker_age.models.bfloat16 import round_keeping_sums
from speaker_age.models.network import Network

LENGTHS = 25, 26, 31, 32, 33, 47


@pytest.mark.parametrize(
    ("operation", "attributes", "is_batched"),
    [
        (["Relu"], {}, True),
        (["Softmax"], {"axis": 2}, False),
        (["Softmax"], {"axis": 0}, False),
        (["Pad", "ends"], {"mode": "reflect"}, False),
        (["Slice", "start", "stop", "time"], {}, False),
        (["Concat", "wide"], {"axis": 2}, False),
        (["MaxPool"], {"kernel_shape": [3]}, False),
        (["AveragePool"], {"kernel_shape": [4], "strides": [4], "ceil_mode": 1}, False),
    ],
)
def test_outputs_are_those_of_each_input_alone(operation, attributes, is_batched, tmp_path):
    onnx = write_convolutional_model(tmp_path / "model.onnx", *operation, **attributes).read_bytes()
    network, oracle, rng = Network(onnx), ReferenceEvaluator(onnx), np.random.default_rng(0)
    sequences = [rng.standard_normal((length, 80), np.float32) for length in LENGTHS]
    expected = [oracle.run(None, {"x": sequence[None]})[0][0] for sequence in sequences]
    np.testing.assert_allclose(network.run(sequences), expected, rtol=1e-4, atol=1e-5)
    assert (network.batch_size(25) > 1) == is_batched


@pytest.mark.parametrize("fast", [False, True])
def test_company_changes_no_bit(fast, tmp_path):
    network = Network(write_convolutional_model(tmp_path / "model.onnx").read_bytes())
    rng = np.random.default_rng(0)
    sequences = [rng.standard_normal((length, 80), np.float32) for length in (*LENGTHS, *range(290, 320, 3))]
    np.testing.assert_array_equal(network.run(sequences, fast), [network(sequence, fast) for sequence in sequences])


def test_rounding_gives_bfloat16_and_keeps_each_rows_sum():
    weights = np.random.default_rng(0).uniform(-1, 1, (20, 1000)).astype(np.float32)
    rounded = round_keeping_sums(weights)
    assert not (rounded.view(np.uint32) & 0xFFFF).any()
    assert np.abs(np.cumsum(rounded - weights, axis=1, dtype=float)).max() < 2**-7


def test_a_signal_still_reaches_python_after_a_model_is_dropped(tmp_path):
    script = (
        "import gc, signal, sys, pathlib, numpy\n"
        "from speaker_age.models.network import Network\n"
        "Network(pathlib.Path(sys.argv[1]).read_bytes())(numpy.ones((9, 80), 'f'))\n"
        "gc.collect()\n"
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\n"
        "signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", script, write_model(tmp_path / "model.onnx")]).returncode == 7
