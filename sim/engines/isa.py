"""How to call a function in each instruction set that Unicorn runs."""

from dataclasses import dataclass
from types import ModuleType

import unicorn
from unicorn import arm_const, riscv_const


@dataclass(frozen=True)
class Isa:
    arch: int
    mode: int
    constants: ModuleType
    register_prefix: str
    argument_names: str  # the first also holds the result
    link_name: str
    nop: bytes
    exceptions: dict[int, str]
    code_bit: int = 0  # set in the address of a function
    exception_skip: int = 0  # how far Unicorn moves the PC on before it reports an exception

    def register(self, name: str) -> int:
        return getattr(self.constants, self.register_prefix + name.upper())


ISAS = {
    "thumb": Isa(
        unicorn.UC_ARCH_ARM,
        unicorn.UC_MODE_THUMB,  # not UC_MODE_MCLASS, which makes every core an M33
        arm_const,
        register_prefix="UC_ARM_REG_",
        argument_names="r0 r1 r2 r3",
        link_name="lr",
        nop=b"\x00\xbf",
        exceptions={3: "a jump to a bad address", 4: "an unaligned access", 7: "a breakpoint"},
        code_bit=1,
    ),
    "rv32": Isa(
        unicorn.UC_ARCH_RISCV,
        unicorn.UC_MODE_RISCV32,
        riscv_const,
        register_prefix="UC_RISCV_REG_",
        argument_names="a0 a1 a2 a3",
        link_name="ra",
        nop=b"\x01\x00",
        exceptions={2: "an undefined instruction", 3: "a breakpoint"},
        exception_skip=4,
    ),
}
