"""Sixty-four bytes at a time, in the processor's vector registers, whichever processor that is.

A test of a window gives a mask, whose bit `i` is the result for byte `i`. A kernel processes runs of ASCII with masks,
with no branch for each byte, and decodes other characters one by one.
"""

from collections.abc import Callable
from typing import Any, NewType, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from corpusmill.core.text.buffers import WIDTH, Bytes
from corpusmill.core.text.jit import Function, lean_inline

Window = NewType("Window", object)
Mask = np.uint64
ONE = Mask(1)

_BYTES = ir.VectorType(ir.IntType(8), WIDTH)


class _WindowType(types.Type):
    pass


_WINDOW = _WindowType("window")
register_model(_WindowType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _BYTES))


def _in_llvm(result: Any, write: Callable[..., Any]) -> Callable[[Function], Function]:
    """Gives a declared function the body that `write(builder, *arguments)` makes. An array arrives as its address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def lowered(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            return context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value

        return write(builder, *map(lowered, signature.args, values)) or context.get_dummy_value()

    def declare(function: Function) -> Function:
        by_count: list[Callable[..., Any]] = [
            lambda _, a: (result(a), generate),
            lambda _, a, b: (result(a, b), generate),
            lambda _, a, b, c: (result(a, b, c), generate),
        ]
        return cast(Function, intrinsic(by_count[function.__code__.co_argcount - 1]))

    return declare


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_BYTES(None), builder.trunc(value, _BYTES.element), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _address(builder: Any, data: Any, position: Any) -> Any:
    return builder.bitcast(builder.gep(data, [position]), _BYTES.as_pointer())


def _write_load(builder: Any, data: Any, position: Any, end: Any) -> Any:
    place, left = _address(builder, data, position), builder.sub(end, position)
    window = cgutils.alloca_once(builder, _BYTES)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(WIDTH)), likely=True) as (whole, short):
        with whole:
            builder.store(builder.load(place, align=1), window)
        with short:
            padded = cgutils.alloca_once_value(builder, _BYTES(None))
            cgutils.raw_memcpy(builder, padded, place, left, 1)
            builder.store(builder.load(padded), window)
    return builder.load(window)


def _write_between(builder: Any, window: Any, low: Any, high: Any) -> Any:
    above, span = builder.sub(window, _repeated(builder, low)), _repeated(builder, builder.sub(high, low))
    return builder.bitcast(builder.icmp_unsigned("<=", above, span), ir.IntType(WIDTH))


def _write_folded(builder: Any, window: Any) -> Any:
    space, capital, letters = (_BYTES([value] * WIDTH) for value in (32, ord("A"), 26))
    is_capital = builder.icmp_unsigned("<", builder.sub(window, capital), letters)
    window = builder.select(is_capital, builder.add(window, space), window)
    return builder.select(builder.icmp_unsigned("<", window, space), space, window)


def _write_store(builder: Any, out: Any, position: Any, window: Any) -> None:
    builder.store(window, _address(builder, out, position), align=1)


def _write_prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading_data = map(cgutils.int32_t, (0, 3, 1))
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *for_reading_data])


@_in_llvm(_WINDOW, _write_load)
def window_at(data: Bytes, position: int, end: int) -> Window:
    """Zeros stand for the bytes from `end` on, which are not read."""
    raise NotImplementedError


@_in_llvm(types.uint64, _write_between)
def between(window: Window, low: int, high: int) -> Mask:
    """The bytes from `low` to `high`, both included."""
    raise NotImplementedError


@_in_llvm(_WINDOW, _write_folded)
def folded(window: Window) -> Window:
    """With ASCII capitals in lower case, and a space for each byte below that."""
    raise NotImplementedError


@_in_llvm(types.none, _write_store)
def store(out: Bytes, position: int, window: Window) -> None:
    """Writes the whole window, so `out` needs WIDTH bytes to spare."""
    raise NotImplementedError


@_in_llvm(types.none, _write_prefetch)
def prefetch(array: NDArray[Any]) -> None:
    """Starts to bring the array's first cache line from memory, and does not wait for it."""
    raise NotImplementedError


@_in_llvm(types.int64, lambda builder, mask: builder.ctpop(mask))
def count_of(mask: Mask) -> int:
    raise NotImplementedError


@_in_llvm(types.int64, lambda builder, mask: builder.cttz(mask, cgutils.false_bit))
def first_of(mask: Mask) -> int:
    """The position of the lowest bit that is set, or WIDTH."""
    raise NotImplementedError


@_in_llvm(types.int64, lambda builder, mask: builder.sub(mask.type(WIDTH), builder.ctlz(mask, cgutils.false_bit)))
def after_last(mask: Mask) -> int:
    """The position after the highest bit that is set, or 0."""
    raise NotImplementedError


@lean_inline
def eight_at(data: Bytes, position: int | np.int64) -> np.uint64:
    """Compiles to one load, with the first byte lowest."""
    value = np.uint64(0)
    for place in range(8):
        value |= np.uint64(data[np.uint64(position) + np.uint64(place)]) << np.uint64(8 * place)
    return value


@lean_inline
def rest_of(mask: Mask) -> Mask:
    return mask & (mask - ONE)


@lean_inline
def below(count: int) -> Mask:
    return ~Mask(0) if count >= WIDTH else (ONE << Mask(count)) - ONE


@lean_inline
def equal(window: Window, byte: int) -> Mask:
    return between(window, byte, byte)


@lean_inline
def capitals_of(window: Window) -> Mask:
    return between(window, 65, 90)


@lean_inline
def letters_of(window: Window) -> Mask:
    return capitals_of(window) | between(window, 97, 122)


@lean_inline
def digits_of(window: Window) -> Mask:
    return between(window, 48, 57)


@lean_inline
def plain_of(window: Window) -> Mask:
    """Printable ASCII and the line feed."""
    return between(window, 32, 126) | equal(window, 10)


@lean_inline
def find_byte(data: Bytes, position: int, end: int, low: int, high: int) -> int:
    """The position of the first byte from `low`, which is not zero, to `high`; or `end`."""
    while position < end:
        found = between(window_at(data, position, end), low, high)
        if found:
            return position + first_of(found)
        position += WIDTH
    return end


@lean_inline
def copy_bytes(data: Bytes, start: int, end: int, out: Bytes, position: int) -> int:
    """Returns where the copy ends. `out` needs WIDTH bytes to spare."""
    for step in range(0, end - start, WIDTH):
        store(out, position + step, window_at(data, start + step, len(data)))
    return position + end - start
