"""Counts instructions and cycles as Unicorn runs, through a native hook on each block of code.

A hook on each instruction would miss those that IT skips, and a hook in Python would be ten times
slower. This one adds up costs from a table, and calls Python only for a block that it has not met,
or at the one address that is being watched.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, cfunc, types
from numba.extending import intrinsic
from unicorn import UC_HOOK_BLOCK, Uc, UcError
from unicorn.unicorn_py3.unicorn import uclib

from stapes.targets import Target

from .cycles import block_cost
from .elf import Section

# The hook's memory is rows of words: two of state, then one for each halfword at which a block may start.
_ROW = 4
_INSTRUCTIONS, _CYCLES, _NEXT, _WATCH, _CALLBACK, _BASE, _LENGTH, _TAKEN = range(2 * _ROW)
_BLOCK_BYTES, _BLOCK_INSTRUCTIONS, _BLOCK_CYCLES, _BLOCK_NEXT = range(_ROW)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)


@intrinsic
def _call(_: Any, pointer: Any, first: Any, second: Any) -> Any:
    """Call a C function by its address. numba cannot cache code that holds a ctypes function."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        function = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2)
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return types.void(types.int64, types.int64, types.int64), generate


@cfunc(types.void(types.voidptr, types.int64, types.uint32, types.CPointer(types.int64)), cache=True)
def _on_block(_: Any, address: int, size: int, memory: Any) -> None:
    state = carray(memory, 2 * _ROW)
    offset = address - state[_BASE]
    if not 0 <= offset < state[_LENGTH]:
        return
    row = (2 + offset // 2) * _ROW
    if address != state[_NEXT]:
        state[_CYCLES] += state[_TAKEN]
    if memory[row + _BLOCK_BYTES] != size or address == state[_WATCH]:
        _call(state[_CALLBACK], address, size)
    state[_INSTRUCTIONS] += memory[row + _BLOCK_INSTRUCTIONS]
    state[_CYCLES] += memory[row + _BLOCK_CYCLES]
    state[_NEXT] = memory[row + _BLOCK_NEXT]


class Counter:
    def __init__(self, core: Uc, flash: Section, target: Target) -> None:
        assert target.cycles
        self._core, self._flash, self._isa, self._model = core, flash, target.isa, target.cycles
        self._rows = np.zeros((3 + len(flash.data) // 2, _ROW), np.int64)
        self._state = self._rows[:2].reshape(-1)
        self._state[[_BASE, _LENGTH, _TAKEN]] = flash.address, len(flash.data), self._model.taken_branch

    def totals(self) -> tuple[int, int]:
        """Instructions and cycles so far."""
        return self._state.item(_INSTRUCTIONS), self._state.item(_CYCLES)

    @contextmanager
    def counting(self, watch: int, on_arrival: Callable[[], int]) -> Iterator[None]:
        """Count, and call `on_arrival` before the code at `watch` runs. It returns where to watch next."""
        errors: list[Exception] = []

        def on_event(address: int, size: int) -> None:
            try:
                self._cost(address, size)
                if address == self._state[_WATCH]:
                    self._state[_WATCH] = on_arrival()
            except Exception as error:  # it cannot pass through the emulator
                errors.append(error)

        callback = _Callback(on_event)
        self._state[[_WATCH, _CALLBACK]] = watch, ctypes.cast(callback, ctypes.c_void_p).value or 0
        # Unicorn's Python binding accepts only Python hooks.
        handle, everywhere = ctypes.c_size_t(), (1, 0)
        engine, memory = self._core._uch, self._rows.ctypes.data
        if status := uclib.uc_hook_add(
            engine, ctypes.byref(handle), UC_HOOK_BLOCK, _on_block.address, memory, *everywhere
        ):
            raise UcError(status)
        self._retranslate()
        try:
            yield
        finally:
            uclib.uc_hook_del(engine, handle)
            self._retranslate()
        if errors:
            raise errors[0]

    def _retranslate(self) -> None:
        """Hooks are compiled into translated code, so that which exists has to go."""
        self._core.ctl_remove_cache(self._flash.address, self._flash.address + len(self._flash.data))

    def _cost(self, address: int, size: int) -> None:
        offset = address - self._flash.address
        row = self._rows[2 + offset // 2]
        if row[_BLOCK_BYTES] != size:
            cost = block_cost(self._flash.data[offset : offset + size], self._isa, self._model)
            row[:] = size, cost.instructions, cost.cycles, 0 if cost.jumps else address + size
