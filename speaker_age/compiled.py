"""How inner loops are compiled: once per kind of processor, free of the interpreter's lock, and vectorised."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import caching, serialize
from numba.core.runtime import rtsys


class _TemporaryFolder(caching.InTreeCacheLocator):
    """Numba's cache in the temporary directory, for when neither the package nor the home folder can be written."""

    def get_cache_path(self) -> str:
        folder = Path(tempfile.gettempdir(), f"speaker-age-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        state = folder.lstat()
        if state.st_uid != os.getuid() or state.st_mode & 0o022:
            raise PermissionError(
                f"{folder}: other users can write to this folder, so compiled code is not kept there. Set "
                "NUMBA_CACHE_DIR to a folder of your own"
            )
        return str(folder / self.get_suitable_cache_subpath(self._py_file))


class _Results(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _TemporaryFolder)  # type: ignore[assignment]


class _Files:
    """Compiled code in one file for each signature and processor, with a checksum.

    Numba's own files are numbered in a shared index, so two nodes that compile at once can swap their code.
    """

    def __init__(self, stem: Path, source_stamp: object) -> None:
        self._stem, self._stamp = stem, repr(source_stamp).encode()

    def _path(self, key: object) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr((numba.__version__, key)).encode()).hexdigest()[:32]}.nbc")

    def _checksum(self, key: object, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + repr(key).encode() + code).digest()

    def load(self, key: object) -> Any:
        content = self._path(key).read_bytes()
        checksum, code = content[:32], content[32:]
        return pickle.loads(code) if checksum == self._checksum(key, code) else None

    def save(self, key: object, result: object) -> None:
        code, partial = serialize.dumps(result), Path(f"{self._stem}.{os.urandom(8).hex()}.tmp")
        try:
            partial.write_bytes(self._checksum(key, code) + code)
            partial.replace(self._path(key))
        finally:
            partial.unlink(missing_ok=True)


class _Cache(caching.FunctionCache):
    _impl_class = _Results

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file: Any = _Files(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Numba's own method first imports all that its compiler might need: a third of a short stage's time."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def _guard_against_spurious_io_errors(self) -> Any:
        return suppress(OSError)  # an absent file or a full disk costs only time


def kernel(function: Callable[..., Any]) -> Any:
    # Reordering sums lets loops vectorise. Every input has been checked to be finite.
    compiled: Any = numba.njit(nogil=True, fastmath=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # no folder at all can be written
        compiled._cache = _Cache(function)
    return compiled


def _extreme(instruction: str) -> Any:
    def typed(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = arguments[0].type
            function = builder.module.declare_intrinsic(instruction, [kind], ir.FunctionType(kind, [kind, kind]))
            return builder.call(function, arguments, fastmath=("fast",))

        return first(first, first), generate

    return extending.intrinsic(typed)


# For `a[n] = larger(a[n], x)` in kernels, on floats. With Python's max, the compiler stores only the lanes that change.
# Without AVX-512, such a masked store takes AMD's processors ten times as long as a plain one.
larger, smaller = _extreme("llvm.maxnum"), _extreme("llvm.minnum")
