"""Runs a program on this machine, in a process of its own so that a crash cannot take Python down."""

import struct
from pathlib import Path

from .base import Program
from .pipes import Pipes

MAIN = Path(__file__).with_name("host_main.c")
_REQUEST = struct.Struct("=QQ")
_REPLY = struct.Struct("=Q")


class HostProgram(Program):
    def __init__(self, executable: Path) -> None:
        super().__init__("host")
        self._pipes = Pipes([executable], self._failure)

    def close(self) -> None:
        super().close()
        self._pipes.close()

    def _exchange(self, command: int, data: bytes) -> bytes:
        self._pipes.write(_REQUEST.pack(command, len(data)) + data)
        (size,) = _REPLY.unpack(self._pipes.read(_REPLY.size))
        self._check_reply_size(size)
        return self._pipes.read(size)

    def _interrupt(self) -> None:
        self._pipes.kill()
