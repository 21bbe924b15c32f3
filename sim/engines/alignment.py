"""Catches the unaligned accesses that Unicorn lets pass and a chip does not.

LDRD, STRD, LDM and STM need a word's alignment on every Cortex-M, and a RISC-V core may trap on any
unaligned load or store. The hook is on instructions, since one on memory corrupts IT blocks.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from unicorn import UC_HOOK_CODE, Uc

from .cycles import disassemble
from .elf import Section
from .native import CALLBACK, REG_READ, call_c, hooked, native_hook

# The hook's memory is rows of words: two of state, then one for each halfword of code.
_ROW = 3
_BASE, _REG_READ, _VALUE_ADDRESS, _VALUE = range(1, 5)
_ALIGNMENT, _REGISTER, _OFFSET = range(_ROW)  # an alignment of 0 marks an instruction not yet met

# Offsets in Thumb are multiples of four, and its SP and PC are always aligned for these.
_ACCESSES = [
    (re.compile(r"(ldrd|strd) .*\[(?!sp|pc)(?P<base>\w+).*"), 4),
    (re.compile(r"(ldm|stm)\S* (?!sp)(?P<base>\w+).*"), 4),
    (re.compile(r"(c\.)?[ls]w .*, (?P<offset>\S+)\((?P<base>\w+)\)"), 4),
    (re.compile(r"[ls]hu? .*, (?P<offset>\S+)\((?P<base>\w+)\)"), 2),
]


@native_hook
def _on_instruction(engine: int, address: int, size: int, memory: Any) -> None:
    row = (2 + (address - memory[_BASE]) // 2) * _ROW
    if memory[row + _ALIGNMENT] == 0:
        call_c(memory[CALLBACK], engine, address, size)
    if memory[row + _ALIGNMENT] > 1:
        call_c(memory[_REG_READ], engine, memory[row + _REGISTER], memory[_VALUE_ADDRESS])
        if (memory[_VALUE] + memory[row + _OFFSET]) & (memory[row + _ALIGNMENT] - 1):
            call_c(memory[CALLBACK], engine, address, size)


class Alignment:
    """Remembers each instruction that it has decoded, since decoding takes longer than running."""

    def __init__(self, core: Uc, flash: Section, isa: str, register: Callable[[str], int]) -> None:
        self._core, self._flash, self._isa, self._register = core, flash, isa, register
        self._rows = rows = np.zeros((2 + len(flash.data) // 2, _ROW), np.int64)
        value_address = rows.ctypes.data + _VALUE * rows.itemsize
        rows.flat[[_BASE, _REG_READ, _VALUE_ADDRESS]] = flash.address, REG_READ, value_address

    def checking(self, fault: Callable[[int], Exception]) -> AbstractContextManager[None]:
        """Ends by raising the `fault` for the first instruction, if any, that made such an access."""

        def on_event(address: int, size: int) -> None:
            row = self._rows[2 + (address - self._flash.address) // 2]
            if row[_ALIGNMENT]:
                raise fault(address)
            row[:] = self._decode(address, size)

        return hooked(self._core, self._flash, UC_HOOK_CODE, _on_instruction, self._rows, on_event)

    def _decode(self, address: int, size: int) -> tuple[int, int, int]:
        instruction = disassemble(self._flash.read(address, size), self._isa)[0]
        for pattern, alignment in _ACCESSES:
            if match := pattern.fullmatch(f"{instruction.insn_name()} {instruction.op_str}"):
                return alignment, self._register(match["base"]), int(match.groupdict().get("offset", "0"), 0)
        return 1, 0, 0
