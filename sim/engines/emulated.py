"""What every emulated core has in common: functions that can be named and measured."""

from abc import abstractmethod
from dataclasses import dataclass

from stapes.generator.arrays import Ints
from stapes.generator.errors import StapesError
from stapes.targets import Target

from .base import Program
from .elf import Elf

STACK_BYTES = 128 << 10
PAGE_BYTES = 4096
PAINT = 0xC5A3_96E1  # fills the stack, to show how deep a function writes


@dataclass(frozen=True)
class Measurement:
    instructions: Ints  # for each call of the function, callees included
    cycles: Ints  # the same, estimated by the target's cycle model
    stack_bytes: int  # the deepest write below the stack pointer at the function's entry
    reply: bytes


class EmulatedProgram(Program):
    def __init__(self, image: Elf, target: Target, flash_bytes: int) -> None:
        super().__init__(target.name)
        self.flash_bytes = flash_bytes
        self._target = target
        self._functions = image.functions()

    @abstractmethod
    def measure(self, function: str, command: int, data: bytes = b"") -> Measurement:
        """Pass a message, and count each call of `function` that it causes. Recursion is part of one call."""

    def count(self, function: str, command: int, data: bytes = b"") -> Measurement:
        """As `measure`, for code that has passed its checks: an engine may skip them."""
        return self.measure(function, command, data)

    @abstractmethod
    def _whereabouts(self) -> tuple[int, int]:
        """The program counter and the return address, once the core has stopped."""

    def _address(self, function: str) -> int:
        found = [addresses.start for name, addresses in self._functions if name == function]
        if len(found) != 1:
            cause = "names several functions" if found else "is not in the program: is it unused or inlined?"
            raise StapesError(f"{self.name}: {function} {cause}")
        return found[0]

    def _failure(self, cause: str) -> StapesError:
        # After a wild jump, only the return address says where the program was.
        for address, relation in zip(self._whereabouts(), ("in", "after a call from"), strict=True):
            if place := self._place(address & ~1):
                return super()._failure(f"{cause}, {relation} {place}")
        return super()._failure(cause)

    def _place(self, address: int) -> str:
        return next((f"{name}+{address - at.start:#x}" for name, at in self._functions if address in at), "")
