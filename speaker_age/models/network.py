"""An ONNX network from one sequence to one vector, on the CPU.

OpenVINO runs it: it is faster than onnxruntime, whose telemetry is compiled into its library. OpenVINO's is in a
Python module of its own, which is never loaded here.
"""

import hashlib
import io
import json
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from importlib import import_module
from itertools import chain, cycle
from queue import Empty, SimpleQueue
from threading import Lock
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

from speaker_age.arrays import Floats, Ints
from speaker_age.errors import DataError
from speaker_age.models.graphs import Facts, Graphs, graphs_of, read_model
from speaker_age.parallel import map_pieces, slices

CONVERTER = "openvino.tools.ovc"  # importing it reports to Intel, and leaves a client's id in the home folder
FLOAT32, BFLOAT16, POOLING = (
    "f32",
    "bf16",
    "pooling",
)  # the compiled graphs: the whole network in two precisions, and the layers from the pooling on
# A tensor's external_data (field 13) with the key "location". The runtime would load weights from that file, which the
# model's digest doesn't cover.
EXTERNAL_WEIGHTS = re.compile(rb"\x6a[\x80-\xff]?[\x00-\x7f]\x0a\x08location\x12")
# Inference is single-threaded and our threads each take other recordings, so results don't depend on the thread count.
SETTINGS = {
    "EXECUTION_MODE_HINT": "ACCURACY",
    "INFERENCE_NUM_THREADS": 1,
    "ENABLE_CPU_PINNING": False,
    "CPU_RUNTIME_CACHE_CAPACITY": 20_000,  # pieces of generated code: enough for all the padded lengths
}
BATCH_FRAMES = 720  # enough to hide a call's overhead. A larger batch wastes more on the copies that fill it
LEAST_BFLOAT16_FRAMES = 150  # over fewer, rounding errors don't average out

_importing = Lock()


class UnreadableModel(DataError):
    """The bytes are not an ONNX model, or are a damaged one."""


def import_extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise DataError(
            f"neural models need the extra `neural` ({error}); in the toolkit's folder, run: "
            f"{sys.executable} -m pip install '.[neural]'"
        ) from None


@cache
def require_runtime() -> ModuleType:
    """Import OpenVINO without its converter: a None in sys.modules makes that import fail, which OpenVINO allows."""
    modules: dict[str, Any] = sys.modules
    with _importing:
        modules.setdefault(CONVERTER, None)
        try:
            runtime = import_extra("openvino")
        finally:
            if modules[CONVERTER] is None:
                del modules[CONVERTER]
        # The first array from a tensor sets up the runtime's link to numpy. Two threads that do so at once deadlock.
        np.asarray(runtime.Tensor(runtime.Type.f32, [1]).data)
    return runtime


@cache
def _processor() -> list[str]:
    """The CPU's name, and the precisions that the runtime can use on it."""
    return _with_core(
        lambda core: [
            core.get_property("CPU", "FULL_DEVICE_NAME"),
            *core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"),
        ]
    )


def has_bfloat16() -> bool:
    return "BF16" in _processor()


def padded_length(length: int) -> int:
    """Round a length up to one of eight values per octave, so that few input shapes need compiling."""
    step = max(1 << length.bit_length() >> 4, 16)
    return -(-length // step) * step


def _with_core(job: Callable[[Any], Any]) -> Any:
    """Run `job` with a new OpenVINO Core, on a thread that then ends.

    The runtime gives the calling thread a signal stack and may free it too soon, so on a lasting thread the next Ctrl-C
    or SIGTERM would crash. Keeping the Core loaded would avoid that, but would hang after a fork.
    """
    runtime = require_runtime()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: job(runtime.Core())).result()


@contextmanager
def _failing_as(problem: str, kind: type[DataError] = DataError) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except Exception as error:  # the runtime's errors have no base of their own
        lines = [line.strip() for line in str(error).splitlines() if line.strip() and " src/" not in line]
        raise kind(f"{problem}: {' '.join(lines)[:400]}") from None


class Cache(Protocol):
    """Keeps bytes between runs. A key is anything that JSON can hold."""

    def load(self, key: object) -> bytes | None: ...

    def save(self, key: object, content: bytes) -> None: ...


class Output(NamedTuple):
    vector: Floats
    windows: Floats | None  # [W, P]: the vectors that are pooled from parts of the same pass


class Network:
    """Any thread may call it. With a `cache`, a model that an earlier run has compiled is not read again."""

    def __init__(self, onnx: bytes, cache: Cache | None = None) -> None:
        self.onnx, self._cache = onnx, cache
        self.batch_frames = BATCH_FRAMES  # set to 0 if inputs come singly, since a batch is filled with copies
        self._idle: dict[str, SimpleQueue[Any]] = {name: SimpleQueue() for name in (FLOAT32, BFLOAT16, POOLING)}
        self._reading = Lock()
        if stored := cache and cache.load(self._key("facts")):
            self.facts = Facts(*json.loads(stored))
        else:
            self.facts = self._graphs.facts
            if cache:
                cache.save(self._key("facts"), json.dumps(self.facts).encode())

    @cached_property
    def _graphs(self) -> Graphs:
        if EXTERNAL_WEIGHTS.search(self.onnx):
            raise DataError("its weights lie in other files; save it as one file, without external data")
        runtime = require_runtime()
        with _failing_as("not an ONNX model that can be read", UnreadableModel):
            model = read_model(self.onnx, runtime)
        return graphs_of(model, runtime)

    @cached_property
    def sha256(self) -> str:
        """The model file's digest, as sha256sum and the Hugging Face hub show it."""
        return hashlib.sha256(self.onnx).hexdigest()

    def suits_bfloat16(self, length: int) -> bool:
        """Only convolutional networks suit bfloat16. One that computes its own spectra, say, needs float32."""
        return self.facts.is_masked and length >= LEAST_BFLOAT16_FRAMES and has_bfloat16()

    def batch_size(self, length: int) -> int:
        return max(round(self.batch_frames / padded_length(length)), 1) if self.facts.is_masked else 1

    def __call__(self, sequence: Floats, fast: bool = False) -> Floats:
        return self.run([sequence], fast)[0]

    def run(self, sequences: Sequence[Floats], fast: bool = False) -> list[Floats]:
        """Each input's output, without the batch's axis. If `fast`, those that suit bfloat16 use it.

        A batch's shape depends only on an input's own length, so the other inputs never change a bit of its output.
        """
        return [output.vector for output in self.run_with_windows(sequences, [None] * len(sequences), fast)]

    def run_with_windows(
        self, sequences: Sequence[Floats], windows: Sequence[Ints | None], fast: bool = False
    ) -> list[Output]:
        """As `run`, with a vector for each of an input's `windows`, which are [W, size] frame indices.

        That costs next to nothing: only the pooling is repeated, on the trunk's steps. It needs `facts.trunk`.
        """
        alike = defaultdict(list)
        for index, length in enumerate(map(len, sequences)):
            alike[padded_length(length), fast and self.suits_bfloat16(length)].append(index)
        batches = [
            (indices[part], BFLOAT16 if bfloat16 else FLOAT32)
            for (length, bfloat16), indices in alike.items()
            for part in slices(len(indices), self.batch_size(length))
        ]

        def run_batch(batch: tuple[list[int], str]) -> list[tuple[int, Output]]:
            indices, graph = batch
            with self._outputs(graph, self._inputs([sequences[index] for index in indices])) as outputs:
                vectors = np.array(outputs[0] if self.facts.is_masked else [outputs[0]], np.float32)
                pooled = [
                    None if (own := windows[index]) is None else self._pool(outputs[1][row], own, len(sequences[index]))
                    for row, index in enumerate(indices)
                ]
            return [(index, Output(vectors[row].squeeze(), pooled[row])) for row, index in enumerate(indices)]

        found = dict(chain.from_iterable(map_pieces(run_batch, batches)))
        return [found[index] for index in range(len(sequences))]

    def _pool(self, trunk: Floats, windows: Ints, length: int) -> Floats:
        """[W, P] from the trunk of one input, of which the steps past `length` frames are padding."""
        assert self.facts.trunk
        axis, offset, stride = self.facts.trunk
        steps = np.minimum(windows[:, ::stride], length - 1 - offset) // stride
        with self._outputs(POOLING, [np.stack([trunk.take(own, axis - 1) for own in steps])]) as outputs:
            return np.array(outputs[0], np.float32).reshape(len(windows), -1)

    @contextmanager
    def _outputs(self, graph: str, inputs: list[Floats]) -> Iterator[Sequence[Floats]]:
        """The graph's outputs. They are the runtime's own memory, which may be overwritten after the `with` block."""
        with _failing_as("the model fails"):
            try:
                request = self._idle[graph].get_nowait()
            except Empty:
                request = self._compile(graph)
            outputs = request.infer(inputs, share_outputs=True)
        yield outputs
        self._idle[graph].put(request)

    def _inputs(self, sequences: Sequence[Floats]) -> list[Floats]:
        first = sequences[0]
        if not self.facts.is_masked:
            return [first.reshape((1,) * (len(self.facts.input_shape) - first.ndim) + first.shape)]
        shape = self.batch_size(len(first)), padded_length(len(first))
        batch, mask = np.zeros((*shape, first.shape[1]), np.float32), np.zeros(shape, np.float32)
        for row, sequence in zip(range(len(batch)), cycle(sequences)):
            batch[row, : len(sequence)], mask[row, : len(sequence)] = sequence, 1
        return [batch, mask]

    def _key(self, part: str) -> list[str]:
        return [self.sha256, require_runtime().__version__, *_processor(), part]

    def _compile(self, graph: str) -> Any:
        settings = SETTINGS | {"INFERENCE_PRECISION_HINT": BFLOAT16 if graph == BFLOAT16 else FLOAT32}
        if stored := self._cache and self._cache.load(self._key(graph)):
            with suppress(RuntimeError):  # if the runtime rejects the cached graph, compile it afresh
                return _with_core(
                    lambda core: core.import_model(io.BytesIO(stored), "CPU", settings).create_infer_request()
                )
        with self._reading:
            model = (self._graphs.pooling if graph == POOLING else self._graphs.whole).clone()
        if not self.facts.is_masked:
            model.reshape([1, *(size or -1 for size in self.facts.input_shape[1:])])
        if graph == BFLOAT16:
            from speaker_age.models.bfloat16 import round_weights  # numba is slow to import

            round_weights(model, require_runtime())

        def compile_and_keep(core: Any) -> Any:
            compiled = core.compile_model(model, "CPU", settings)
            if self._cache:
                with suppress(RuntimeError):  # not every graph can be written
                    compiled.export_model(exported := io.BytesIO())
                    self._cache.save(self._key(graph), exported.getvalue())
            return compiled.create_infer_request()

        return _with_core(compile_and_keep)
