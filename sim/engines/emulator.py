"""Runs a program on a core that Unicorn emulates, and measures what its functions cost."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import unicorn

from stapes.generator.errors import StapesError
from stapes.targets import Target

from .base import ENTRY, MESSAGE_BYTES
from .elf import Elf, Section
from .emulated import PAGE_BYTES, PAINT, STACK_BYTES, EmulatedProgram, Measurement
from .isa import ISAS

if TYPE_CHECKING:
    from .alignment import Alignment
    from .counter import Counter

# Unmapped space lies around each region, so that overruns fault. core.ld places the program itself.
_STACK = 0x2000_0000
_IN, _OUT = 0x2020_0000, 0x2040_0000
_READ, _WRITE, _EXECUTE = unicorn.UC_PROT_READ, unicorn.UC_PROT_WRITE, unicorn.UC_PROT_EXEC

_FAULTS = {
    unicorn.UC_ERR_READ_UNMAPPED: "a read from a bad address",
    unicorn.UC_ERR_WRITE_UNMAPPED: "a write to a bad address",
    unicorn.UC_ERR_WRITE_PROT: "a write to read-only memory",
    unicorn.UC_ERR_FETCH_UNMAPPED: "a jump to a bad address",
    unicorn.UC_ERR_FETCH_PROT: "a jump into data",
    unicorn.UC_ERR_INSN_INVALID: "an undefined instruction",
}


class UnicornProgram(EmulatedProgram):
    def __init__(self, executable: Path, target: Target, flash_bytes: int) -> None:
        super().__init__(image := Elf(executable), target, flash_bytes)
        self._isa = isa = ISAS[target.isa]
        self._sp, self._pc, self._link = map(isa.register, ("sp", "pc", isa.link_name))
        self._arguments = [isa.register(name) for name in isa.argument_names.split()]
        self._entry = self._address(ENTRY)

        # The entry point returns to a NOP after the program, so that the counter sees it return.
        flash = image.section(".flash")
        code = flash.data + bytes(-len(flash.data) % 4)
        self._exit = flash.address + len(code)
        self._flash = Section(flash.address, code + 4 * isa.nop)
        self._stack = np.full(STACK_BYTES // 4, PAINT, np.uint32)

        self._core = core = unicorn.Uc(isa.arch, isa.mode)
        core.ctl_set_cpu_model(getattr(isa.constants, target.unicorn_cpu))
        self._load(self._flash, _READ | _EXECUTE)
        self._load(image.section(".ram"), _READ | _WRITE)
        core.mem_map(_IN, MESSAGE_BYTES, _READ)
        core.mem_map(_OUT, MESSAGE_BYTES, _READ | _WRITE)
        core.mem_map_ptr(_STACK, STACK_BYTES, _READ | _WRITE, self._stack.ctypes.data)

    def measure(self, function: str, command: int, data: bytes = b"") -> Measurement:
        """Unlike `call`, this also fails on the unaligned accesses that only a real core would refuse."""

        def unaligned(address: int) -> StapesError:
            return StapesError(f"{self.name}: an unaligned access, in {self._place(address)}")

        with self._alignment.checking(unaligned):
            return self.count(function, command, data)

    def count(self, function: str, command: int, data: bytes = b"") -> Measurement:
        entry, counter = self._address(function), self._counter
        totals: list[tuple[int, int]] = []  # at each entry and each return
        stack_bytes = entry_sp = return_to = 0

        def on_arrival() -> int:
            nonlocal stack_bytes, entry_sp, return_to
            sp = self._core.reg_read(self._sp)
            if not return_to:
                entry_sp, return_to = sp, self._core.reg_read(self._link) & ~1
                # Painted, because memory hooks corrupt Unicorn's results after IT blocks.
                self._stack[: (sp - _STACK) // 4] = PAINT
                totals.append(counter.totals())
            elif sp == entry_sp:
                lowest = int((self._stack != PAINT).argmax())
                if self._stack[lowest] != PAINT:
                    stack_bytes = max(stack_bytes, sp - (_STACK + 4 * lowest))
                return_to = 0
                totals.append(counter.totals())
            return return_to or entry

        with counter.counting(entry, on_arrival):
            reply = self.call(command, data)
        if return_to:
            raise StapesError(f"{self.name}: {function} did not return to its caller")
        marks = np.array(totals, np.int64).reshape(-1, 2)
        instructions, cycles = (marks[1::2] - marks[::2]).T
        return Measurement(instructions, cycles, stack_bytes, reply)

    @cached_property
    def _alignment(self) -> "Alignment":
        from .alignment import Alignment

        return Alignment(self._core, self._flash, self._target.isa, self._isa.register)

    @cached_property
    def _counter(self) -> "Counter":
        from .counter import Counter

        return Counter(self._core, self._flash, self._target)

    def _load(self, section: Section, access: int) -> None:
        if section.data:
            self._core.mem_map(section.address, len(section.data) + -len(section.data) % PAGE_BYTES, access)
            self._core.mem_write(section.address, section.data)

    def _exchange(self, command: int, data: bytes) -> bytes:
        core, isa = self._core, self._isa
        core.mem_write(_IN, data)
        for register, value in zip(self._arguments, (command, _IN, len(data), _OUT), strict=True):
            core.reg_write(register, value)
        core.reg_write(self._sp, _STACK + STACK_BYTES)
        core.reg_write(self._link, self._exit | isa.code_bit)
        end = self._exit + len(isa.nop)
        exceptions: list[int] = []

        def on_exception(core: unicorn.Uc, number: int, _: object) -> None:
            exceptions.append(number)
            core.emu_stop()

        hook = core.hook_add(unicorn.UC_HOOK_INTR, on_exception)
        try:
            core.emu_start(self._entry | isa.code_bit, end)
        except unicorn.UcError as error:
            overflow = core.reg_read(self._sp) < _STACK + 64  # one PUSH from the end
            raise self._failure(
                "a stack overflow" if overflow else _FAULTS.get(error.errno, str(error))
            ) from None
        finally:
            core.hook_del(hook)
        if exceptions:
            core.reg_write(self._pc, core.reg_read(self._pc) - isa.exception_skip)
            raise self._failure(isa.exceptions.get(exceptions[0], f"exception {exceptions[0]}"))
        if core.reg_read(self._pc) != end:
            raise self._failure("the core halted")
        size = core.reg_read(self._arguments[0])
        self._check_reply_size(size)
        return bytes(core.mem_read(_OUT, size))

    def _interrupt(self) -> None:
        self._core.emu_stop()

    def _whereabouts(self) -> tuple[int, int]:
        return self._core.reg_read(self._pc), self._core.reg_read(self._link)
