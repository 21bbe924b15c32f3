"""Counts instructions and cycles as Unicorn runs, with a hook on each block of code.

A hook on each instruction would miss those that IT skips. This one adds up costs from a table, and
calls Python only for a block that it has not met, or at the one address that is being watched.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from unicorn import UC_HOOK_BLOCK, Uc

from stapes.targets import CycleModel, Target

from .cycles import block_cost
from .elf import Section
from .native import CALLBACK, call_c, hooked, native_hook

# The hook's memory is rows of words: two of state, then one for each halfword at which a block may start.
_ROW = 4
_INSTRUCTIONS, _CYCLES, _NEXT, _WATCH, _BASE, _TAKEN = range(1, 7)
_BLOCK_BYTES, _BLOCK_INSTRUCTIONS, _BLOCK_CYCLES, _BLOCK_NEXT = range(_ROW)


@native_hook
def _on_block(engine: int, address: int, size: int, memory: Any) -> None:
    row = (2 + (address - memory[_BASE]) // 2) * _ROW
    if address != memory[_NEXT]:
        memory[_CYCLES] += memory[_TAKEN]
    if memory[row + _BLOCK_BYTES] != size or address == memory[_WATCH]:
        call_c(memory[CALLBACK], engine, address, size)
    memory[_INSTRUCTIONS] += memory[row + _BLOCK_INSTRUCTIONS]
    memory[_CYCLES] += memory[row + _BLOCK_CYCLES]
    memory[_NEXT] = memory[row + _BLOCK_NEXT]


class Counter:
    def __init__(self, core: Uc, flash: Section, target: Target) -> None:
        assert isinstance(target.cycles, CycleModel)
        self._core, self._flash, self._isa, self._model = core, flash, target.isa, target.cycles
        self._rows = np.zeros((2 + len(flash.data) // 2, _ROW), np.int64)
        self._state = self._rows[:2].reshape(-1)
        self._state[[_BASE, _TAKEN]] = flash.address, self._model.taken_branch

    def totals(self) -> tuple[int, int]:
        """Instructions and cycles so far."""
        return self._state.item(_INSTRUCTIONS), self._state.item(_CYCLES)

    def counting(self, watch: int, on_arrival: Callable[[], int]) -> AbstractContextManager[None]:
        """Count, and call `on_arrival` before the code at `watch` runs. It returns where to watch next."""

        def on_event(address: int, size: int) -> None:
            row = self._rows[2 + (address - self._flash.address) // 2]
            if row[_BLOCK_BYTES] != size:
                cost = block_cost(self._flash.read(address, size), self._isa, self._model)
                row[:] = size, cost.instructions, cost.cycles, 0 if cost.jumps else address + size
            if address == self._state[_WATCH]:
                self._state[_WATCH] = on_arrival()

        self._state[_WATCH] = watch
        return hooked(self._core, self._flash, UC_HOOK_BLOCK, _on_block, self._rows, on_event)
