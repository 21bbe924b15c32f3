"""Reads objects and linked images in ELF, the format of every core."""

import io
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Section:
    address: int
    data: bytes

    def read(self, address: int, size: int) -> bytes:
        return self.data[address - self.address : address - self.address + size]


class Elf:
    def __init__(self, path: Path) -> None:
        self._file = ELFFile(io.BytesIO(path.read_bytes()))
        tables = [s for s in self._file.iter_sections() if isinstance(s, SymbolTableSection)]
        self._symbols = [symbol for table in tables for symbol in table.iter_symbols() if symbol.name]

    def undefined_symbols(self) -> set[str]:
        return {s.name for s in self._symbols if s["st_shndx"] == "SHN_UNDEF"}

    def exported_symbols(self) -> set[str]:
        return {
            s.name for s in self._symbols if s["st_info"]["bind"] != "STB_LOCAL"
        } - self.undefined_symbols()

    def mutable_globals(self) -> set[str]:
        """The variables that outlive a call, `static` ones included."""
        variables = [s for s in self._symbols if s["st_info"]["type"] in ("STT_OBJECT", "STT_TLS")]
        return {s.name for s in variables if self._writable(s["st_shndx"])}

    def functions(self) -> list[tuple[str, range]]:
        """Each function's name and addresses. Static ones may share a name."""
        functions = [s for s in self._symbols if s["st_info"]["type"] == "STT_FUNC"]
        starts = [s["st_value"] & ~1 for s in functions]  # the low bit marks Thumb code
        return [(s.name, range(at, at + s["st_size"])) for s, at in zip(functions, starts, strict=True)]

    def section(self, name: str) -> Section:
        section = self._file.get_section_by_name(name)
        return Section(section["sh_addr"], section.data()) if section else Section(0, b"")

    def _writable(self, index: int | str) -> bool:
        if isinstance(index, str):
            return index == "SHN_COMMON"
        section = self._file.get_section(index)
        # Position-independent code keeps constant tables of pointers where the loader can patch them.
        return bool(section["sh_flags"] & SH_FLAGS.SHF_WRITE) and not section.name.startswith(".data.rel.ro")
