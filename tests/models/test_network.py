"""Padding and batches must not show in a network's output. ONNX's own evaluator is the oracle."""

import subprocess
import sys

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from tiny_models import write_convolutional_model, write_model, write_segmented_model

from speaker_age.models.bfloat16 import round_keeping_sums
from speaker_age.models.graphs import graphs_of, read_model
from speaker_age.models.network import Network, require_runtime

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


def test_what_a_segments_steps_share_is_computed_once_and_changes_no_output(tmp_path):
    onnx, rng = write_segmented_model(tmp_path / "model.onnx").read_bytes(), np.random.default_rng(0)
    sequences = [rng.standard_normal((length, 80), np.float32) for length in LENGTHS]

    def naive(sequence):
        """ONNX's evaluator gives the steps. It would pad the segments at both ends, as no runtime does."""
        (steps,), layer = ReferenceEvaluator(onnx).run(["steps", "second"], {"x": sequence[None]})
        own = [steps[:, step // 5 * 5 :][:, :5].mean(axis=1) for step in range(steps.shape[1])]
        return (steps / (1 + np.exp(-layer[..., 0] @ (own + steps.mean(axis=1)).T))).mean(axis=1)

    np.testing.assert_allclose(Network(onnx).run(sequences), list(map(naive, sequences)), rtol=1e-4, atol=1e-5)
    graph = graphs_of(read_model(onnx, require_runtime()), require_runtime()).whole
    (gate,) = (node for node in graph.get_ops() if node.get_type_name() == "Sigmoid")
    assert [reader.get_node().get_type_name() for reader in gate.output(0).get_target_inputs()] == ["Gather"]


def test_windows_are_pooled_from_the_steps_of_the_same_pass_and_never_from_its_padding(tmp_path):
    onnx, rng = write_convolutional_model(tmp_path / "model.onnx").read_bytes(), np.random.default_rng(0)
    sequences = [rng.standard_normal((length, 80), np.float32) for length in (41, 45)]
    windows = np.array([range(12), range(20, 32), range(30, 42)]).clip(max=40)
    found = Network(onnx).run_with_windows(sequences, [windows, None])
    (frames,) = ReferenceEvaluator(onnx).run(["frames"], {"x": sequences[0][None]})[0]
    assert frames.shape == (8, 20)
    parts = [frames[:, steps] for steps in (range(6), range(10, 16), [15, 16, 17, 18, 19, 19])]
    expected = [np.r_[part.mean(axis=1), part.std(axis=1, ddof=1)] for part in parts]
    np.testing.assert_allclose(found[0].windows, expected, rtol=1e-4, atol=1e-5)
    np.testing.assert_array_equal([each.vector for each in found], Network(onnx).run(sequences))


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


def test_threads_that_read_their_first_outputs_at_once_do_not_deadlock():
    script = """
import sys, threading
from speaker_age.models.network import require_runtime
runtime = require_runtime()
import openvino.opset13 as ops
given = ops.parameter(runtime.PartialShape([1, 4]), runtime.Type.f32)
compiled = runtime.Core().compile_model(runtime.Model(ops.relu(given), [given]), "CPU")
tensors, started = [compiled.create_infer_request().get_input_tensor(0) for _ in range(4)], []
def read(tensor):
    while not started: pass
    tensor.data
sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=read, args=[tensor]) for tensor in tensors]
for thread in threads: thread.start()
started.append(True)
for thread in threads: thread.join()
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 0
