"""How kernels are compiled, and the machine-level operations that they share."""

import ctypes
import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Indices = NDArray[np.uint32]  # Unsigned, so that kernels need not test for wrap-around.
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]
Word = Any  # 64 bits.
Record = Any  # One entry of a structured array.

NONE, ONE, ALL = np.uint64(0), np.uint64(1), ~np.uint64(0)

SLICE = 30_000_000
"""Operations (about a nanosecond each) after which a kernel returns, for Ctrl-C and budgets."""

_F = TypeVar("_F", bound=Callable[..., Any])

# Kernels never allocate, so reference counting is off: it would cost more than their loops.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from (hedge[\w.]*) import ([\w, ]*)", re.MULTILINE)


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """Return the digest of one of our modules, and the modules that it imports."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        return b"", []
    text, imports = Path(spec.origin).read_text(encoding="utf-8"), []
    for parent, names in _IMPORT.findall(text):
        imports.append(parent)
        if hasattr(sys.modules.get(parent), "__path__"):
            imports += [f"{parent}.{name}" for name in names.replace(",", " ").split()]
    return hashlib.sha256(text.encode()).digest(), imports


@cache
def _fingerprint(module: str) -> str:
    """Return a digest of a module and of all that it imports from this project."""
    modules = [module]
    for name in modules:
        modules += [other for other in dict.fromkeys(_source(name)[1]) if other not in modules]
    return hashlib.sha256(b"".join(_source(name)[0] for name in modules)).hexdigest()[:12]


def kernel(function: _F) -> _F:
    """Compile a function that Python calls; it is cached on disk and releases the GIL."""
    # numba's cache misses edits in other files, but names its entries by the qualified name.
    function.__qualname__ += f"_{_fingerprint(function.__module__)}"
    return cast(_F, njit(cache=True, nogil=True, **_OPTIONS)(function))


def _internal(function: _F, **options: Any) -> _F:
    compiled = njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function)
    # Otherwise numba compiles it anew for each constant that is passed, such as 0 or True.
    template = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: template(tuple(map(types.unliteral, args)), kws)
    return cast(_F, compiled)


def helper(function: _F) -> _F:
    """Compile a function that only kernels call, to be inlined there."""
    return _internal(function, forceinline=True)


def spliced(function: _F) -> _F:
    """Compile a large helper that has one caller as part of it, and so not twice."""
    return _internal(function, inline="always")


def subroutine(function: _F) -> _F:
    """Compile a helper that is too large to inline at each of its calls."""
    return _internal(function)


def reduction(function: _F) -> _F:
    """Compile a helper whose sums may be reordered, so that they vectorise."""
    return _internal(function, forceinline=True, fastmath={"reassoc", "nsz", "contract"})


def _instruction(signature: Any, emit: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    """Return a function of one argument that compiles to what `emit` builds."""

    def define(_context: Any, _value: Any) -> Any:
        return signature, lambda _c, builder, _s, arguments: emit(builder, arguments[0])

    return cast(Callable[[Any], Any], intrinsic(define))


popcount = _instruction(types.int64(types.uint64), lambda b, word: b.ctpop(word))
lowest_bit = _instruction(types.int64(types.uint64), lambda b, w: b.cttz(w, ir.IntType(1)(0)))
bits_of = _instruction(types.int64(types.float64), lambda b, x: b.bitcast(x, ir.IntType(64)))
float_of = _instruction(types.float64(types.int64), lambda b, x: b.bitcast(x, ir.DoubleType()))


class Source(NamedTuple):
    """The addresses through which kernels draw from a numpy generator, which must outlive them.

    Passing the generator itself to a kernel would cost more than a whole draw.
    """

    next_double: int
    state: int

    @classmethod
    def of(cls, rng: np.random.Generator) -> "Source":
        """Return the source that advances `rng`."""
        interface = rng.bit_generator.ctypes
        function = ctypes.cast(interface.next_double, ctypes.c_void_p)
        return cls(function.value or 0, interface.state_address)


def _call_next_double(builder: Any, source: Any) -> Any:
    pointer = ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.DoubleType(), [pointer]).as_pointer()
    function = builder.inttoptr(builder.extract_value(source, 0), kind)
    return builder.call(function, [builder.inttoptr(builder.extract_value(source, 1), pointer)])


uniform = _instruction(
    types.float64(types.NamedUniTuple(types.int64, 2, Source)), _call_next_double
)


@helper
def bit(position: int) -> Word:
    """Return the word with only bit `position` mod 64 set."""
    return ONE << np.uint64(position & 63)


@reduction
def total_of(values: Floats) -> float:
    """Return the sum of `values`."""
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@helper
def pick(weights: Floats, position: float) -> int:
    """Return the entry at which the running sum passes `position`; -1 if rounding overshoots."""
    for i in range(len(weights)):
        position -= weights[i]
        if position < 0:
            return i
    return -1


@helper
def log_add(a: float, b: float) -> float:
    """Return ln(exp(a) + exp(b))."""
    high, low = max(a, b), min(a, b)
    return high + np.log1p(np.exp(low - high)) if low > high - 40 else high


def grown(array: NDArray[Any], size: int, used: int) -> NDArray[Any]:
    """Return an array of `size` rows that starts with the first `used` of `array`, then zeros."""
    larger = np.zeros((size, *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


def with_room(array: NDArray[Any], size: int) -> NDArray[Any]:
    """Return `array` if it has `size` rows, or else a copy with at least twice its rows."""
    return array if size <= len(array) else grown(array, max(size, 2 * len(array)), len(array))
