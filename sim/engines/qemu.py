"""Runs a program on the Cortex-M55 that QEMU emulates, since Unicorn has no Helium.

QEMU's clock advances by a fixed time for each instruction, so it counts them. It says nothing of their kinds.
"""

import re
import socket
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from stapes.generator.arrays import Ints
from stapes.generator.errors import StapesError
from stapes.generator.render import render
from stapes.targets import FlatCycleModel, Target

from .availability import QEMU
from .base import MESSAGE_BYTES
from .elf import Elf
from .emulated import PAGE_BYTES, PAINT, STACK_BYTES, EmulatedProgram, Measurement
from .pipes import Pipes
from .toolchain import Toolchain

ROOTS = ["qemu_reset", "qemu_fault", "qemu_svc"]

# The board's memories. The MPU closes all that lies between these regions, so that overruns fault.
_FLASH_END, _RAM_END = 0x0008_0000, 0x2140_0000  # core.ld places the program itself
_COPY_OFFSET = 0x0100_0000
_STACK, _COUNTED_STACK = 0x2000_0000, 0x2004_0000
_IN, _OUT, _TICKS, _TICKS_BYTES = 0x6020_0000, 0x6040_0000, 0x6060_0000, 64 << 20
_CLOCK, _CLOCK_HZ = 0x5810_0000, 32e6
_VECTORS = 16
_READ_ONLY, _NO_CODE = 0b100, 0b001

_SHIFT = 7  # an instruction takes 2^7 ns, or four ticks: the 32 bits that are read hold 10^9 instructions
_CLOCK_INSTRUCTIONS = 2  # the call, and one reading
_REQUEST, _REPORT = struct.Struct("<3I"), struct.Struct("<7I")

# By their bits in CFSR.
_BAD_DATA, _BAD_STACK = 1 << 1, 1 << 4
_FAULTS = {
    1 << 0: "a jump to a bad address",
    1 << 16: "an undefined instruction",
    1 << 17: "a jump to a bad address",
    1 << 19: "an undefined instruction",
    1 << 24: "an unaligned access",
}


def compile_main(target: Target, workdir: Path) -> Path:
    """The object that starts the core and serves the messages."""
    constants = {
        "STACK": _STACK,
        "COUNTED_STACK": _COUNTED_STACK,
        "STACK_BYTES": STACK_BYTES,
        "PAINT": PAINT,
        "IN": _IN,
        "OUT": _OUT,
        "MESSAGE_BYTES": MESSAGE_BYTES,
        "TICKS": _TICKS,
        "CLOCK": _CLOCK,
        "COPY_OFFSET": _COPY_OFFSET,
        "REGIONS": 4 * _VECTORS,
    }
    source = workdir / "qemu_main.S"
    source.write_text(render(f"targets/{target.name}/{source.name}.j2", constants=constants), "utf-8")
    return Toolchain(target).compile(source, source.with_suffix(".o"))


class QemuProgram(EmulatedProgram):
    def __init__(self, executable: Path, target: Target, flash_bytes: int) -> None:
        super().__init__(image := Elf(executable), target, flash_bytes)
        self._flash, self._ram = flash, ram = image.section(".flash"), image.section(".ram")
        if flash.address + len(flash.data) > _FLASH_END or ram.address + len(ram.data) > _RAM_END:
            raise StapesError(f"{self.name}: the program does not fit the memory of {target.qemu_machine}")
        self._counted = self._stack_bytes = self._pc = self._link = 0
        self._ticks = b""

        command = [QEMU, "-machine", target.qemu_machine, "-nodefaults", "-no-user-config", "-nic", "none"]
        command += ["-display", "none", "-semihosting", "-icount", f"shift={_SHIFT},sleep=off"]
        contents = {
            0: self._boot_words().tobytes(),
            flash.address: flash.data,
            flash.address + _COPY_OFFSET: flash.data,
            ram.address: ram.data,
        }
        for address, data in contents.items():
            executable.with_name(name := f"{address:08x}.bin").write_bytes(data)
            command += ["-device", f"loader,file={name},addr={address},force-raw=on"]
        # QEMU's monitor, on a private pair of sockets, says where a program is stuck.
        self._monitor, theirs = socket.socketpair()
        with theirs:
            command += ["-chardev", f"socket,id=monitor,fd={theirs.fileno()}", "-mon", "monitor"]
            self._pipes = Pipes(command, self._failure, cwd=executable.parent, pass_fds=[theirs.fileno()])
        self._monitor.settimeout(self.timeout_s)
        with suppress(OSError):
            self._monitor.recv(1)  # it greets once it has read the files, which may then go

    def measure(self, function: str, command: int, data: bytes = b"") -> Measurement:
        self._counted = self._address(function)
        try:
            reply = self.call(command, data)
        finally:
            self._counted = 0
        elapsed_ns = np.frombuffer(self._ticks, "<u4") * (1e9 / _CLOCK_HZ)
        instructions = np.rint(elapsed_ns / 2**_SHIFT).astype(np.int64) - _CLOCK_INSTRUCTIONS
        model = self._target.cycles
        assert isinstance(model, FlatCycleModel)
        return Measurement(instructions, instructions * model.each_instruction, self._stack_bytes, reply)

    def close(self) -> None:
        super().close()
        self._pipes.close()
        self._monitor.close()

    def _boot_words(self) -> Ints:
        """The vector table, and then each MPU region's base and limit, down to one that is off."""
        reset, fault, svc = (self._address(name) | 1 for name in ROOTS)
        words = [_STACK + STACK_BYTES, reset, *(svc if n == 11 else fault for n in range(2, _VECTORS))]
        for address, size, access in [
            (self._flash.address, len(self._flash.data), _READ_ONLY),
            (self._flash.address + _COPY_OFFSET, len(self._flash.data), _READ_ONLY),
            (self._ram.address, len(self._ram.data), _NO_CODE),
            (_STACK, STACK_BYTES, _NO_CODE),
            (_COUNTED_STACK, STACK_BYTES, _NO_CODE),
            (_IN, MESSAGE_BYTES, _READ_ONLY | _NO_CODE),
            (_OUT, MESSAGE_BYTES, _NO_CODE),
            (_TICKS, _TICKS_BYTES, _NO_CODE),
            (_CLOCK, PAGE_BYTES, _READ_ONLY | _NO_CODE),
        ]:
            words += [address | access, (address + size + -size % PAGE_BYTES - 32) | 1]
        return np.array([*words, 0, 0], "<u4")

    def _exchange(self, command: int, data: bytes) -> bytes:
        self._pipes.write(_REQUEST.pack(command, len(data), self._counted) + data)
        report = _REPORT.unpack(self._pipes.read(_REPORT.size))
        size, ticks_size, self._stack_bytes, status, address, self._link, self._pc = report
        if status:
            raise self._failure(self._cause(status, address))
        self._check_reply_size(size)
        reply, self._ticks = self._pipes.read(size), self._pipes.read(ticks_size)
        return reply

    def _cause(self, status: int, address: int) -> str:
        if status & _BAD_STACK:
            return "a stack overflow"
        if not status & _BAD_DATA:
            return next((text for bit, text in _FAULTS.items() if status & bit), f"a fault, {status:#x}")
        if _loads(int.from_bytes(self._flash.read(self._pc % _COPY_OFFSET, 2), "little")):
            return "a read from a bad address"
        known = 0 <= address - _IN < MESSAGE_BYTES or 0 <= address - self._flash.address < len(
            self._flash.data
        )
        return "a write to read-only memory" if known else "a write to a bad address"

    def _interrupt(self) -> None:
        self._monitor.settimeout(1)
        with suppress(OSError), self._monitor.makefile("rb") as lines:
            self._monitor.sendall(b"info registers\n")
            for line in lines:
                if found := re.search(rb"R14=(\w+) R15=(\w+)", line):
                    self._link, self._pc = (int(value, 16) for value in found.groups())
                    break
        self._pipes.kill()

    def _whereabouts(self) -> tuple[int, int]:
        return self._pc % _COPY_OFFSET, self._link % _COPY_OFFSET


def _loads(halfword: int) -> bool:
    """Whether the Thumb access that starts so is a load. The core does not say, and Capstone lacks Helium."""
    if halfword >= 0xE800:
        return bool(halfword & 1 << 4)
    return halfword >= 0x5600 if halfword >> 12 == 5 else bool(halfword & 1 << 11)
