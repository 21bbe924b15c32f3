"""Hooks that Unicorn calls as machine code. One in Python would be many times slower.

A hook keeps its state in an array of words. For rare events it calls Python, through the first word.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import cfunc, types
from numba.extending import intrinsic
from unicorn import Uc, UcError
from unicorn.unicorn_py3.unicorn import uclib

from stapes.generator.arrays import Ints

from .elf import Section

CALLBACK = 0
REG_READ = ctypes.cast(uclib.uc_reg_read, ctypes.c_void_p).value

# The arguments are the engine, an address, the size of the code there, and the hook's memory.
native_hook = cfunc(
    types.void(types.int64, types.int64, types.uint32, types.CPointer(types.int64)), cache=True
)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)


@intrinsic
def call_c(_: Any, pointer: Any, first: Any, second: Any, third: Any) -> Any:
    """Call a C function by its address. numba cannot cache code that holds a ctypes function."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3)
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.void(*[types.int64] * 4), generate


@contextmanager
def hooked(
    core: Uc, code: Section, kind: int, hook: Any, memory: Ints, on_event: Callable[[int, int], None]
) -> Iterator[None]:
    """Hook `code`. The first error in `on_event` is raised at the end: it cannot pass through Unicorn."""
    errors: list[Exception] = []

    @_Callback
    def callback(_engine: int, address: int, size: int) -> None:
        try:
            if not errors:
                on_event(address, size)
        except Exception as error:
            errors.append(error)

    memory.flat[CALLBACK] = ctypes.cast(callback, ctypes.c_void_p).value
    handle, start, end = ctypes.c_size_t(), code.address, code.address + len(code.data)
    # Unicorn's Python binding accepts only Python hooks.
    arguments = (ctypes.byref(handle), kind, hook.address, memory.ctypes.data, start, end - 1)
    if status := uclib.uc_hook_add(core._uch, *arguments):
        raise UcError(status)
    core.ctl_remove_cache(start, end)  # hooks are compiled into the translated code
    try:
        yield
    finally:
        uclib.uc_hook_del(core._uch, handle)
        core.ctl_remove_cache(start, end)
    if errors:
        raise errors[0]
