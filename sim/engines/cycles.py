"""Costs a straight run of machine code.

An instruction that an IT block skips counts, and is charged as if it ran.
"""

import re
from dataclasses import dataclass
from functools import cache

import capstone

from stapes.generator.errors import StapesError
from stapes.targets import CycleModel

_MODES = {
    "thumb": (capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS),
    "rv32": (capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC),
}
_KIND = re.compile(
    r"(?P<load>ldr(s?[bh])?|tb[bh]|l[bhw]u?|c\.lw(sp)?)"
    r"|(?P<store>str[bh]?|s[bhw]|c\.sw(sp)?)"
    r"|(?P<multiple>ldrd|strd|ldm.*|stm.*|push|pop)"
    r"|(?P<divide>[su]div|divu?|remu?)"
)
_JUMP = re.compile(r"(b|bl|bx|blx)(\.w)?|(c\.)?(j|jr|jal|jalr)")
_REGISTER = re.compile(r"\b(?:r\d+|sb|sl|fp|ip|sp|lr|pc)\b")


@dataclass(frozen=True)
class BlockCost:
    instructions: int
    cycles: int  # without the penalty for a taken branch, which only running can tell
    jumps: bool  # it ends in an unconditional branch, which is taken even if to the next address


def block_cost(code: bytes, isa: str, model: CycleModel) -> BlockCost:
    instructions = disassemble(code, isa)
    cycles = 0
    loaded = None  # the register that the previous instruction loads
    for instruction in instructions:
        name, operands = instruction.insn_name(), instruction.op_str
        kind = match.lastgroup if (match := _KIND.fullmatch(name)) else None
        moved, _, address = (_REGISTER.findall(part) for part in operands.partition("["))
        if kind in ("load", "store"):
            alone = model.load if kind == "load" else model.indexed_store if len(address) > 1 else model.store
            cycles += max(1, alone - model.overlap) if loaded and loaded not in address else alone
        elif kind == "multiple":
            cycles += 1 + (len(_REGISTER.findall(operands.partition("{")[2])) or 2)
        else:
            cycles += model.divide if kind == "divide" else 1
        if name == "bl" or (name == "pop" and "pc" in moved):
            cycles += model.call
        loaded = moved[0] if kind == "load" and moved else None
    return BlockCost(len(instructions), cycles, bool(_JUMP.fullmatch(instructions[-1].mnemonic)))


def disassemble(code: bytes, isa: str) -> list[capstone.CsInsn]:
    instructions = list(_disassembler(isa).disasm(code, 0))
    decoded = sum(instruction.size for instruction in instructions)
    if decoded != len(code):
        raise StapesError(f"cannot decode the instruction {code[decoded : decoded + 4].hex()}")
    return instructions


@cache
def _disassembler(isa: str) -> capstone.Cs:
    return capstone.Cs(*_MODES[isa])
