"""Runs a program on this machine, in a process of its own so that a crash cannot take Python down."""

import signal
import struct
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from stapes.generator.errors import StapesError

from .base import Program

MAIN = Path(__file__).with_name("host_main.c")
_REQUEST = struct.Struct("=QQ")
_REPLY = struct.Struct("=Q")
_LOG_LINES = 12  # a finding and its innermost frames


class HostProgram(Program):
    def __init__(self, executable: Path) -> None:
        super().__init__("host")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (a pipe could fill up and block the program)
        self._process = subprocess.Popen(
            [executable], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def close(self) -> None:
        super().close()
        self._process.kill()
        self._process.wait()
        for stream in (self._requests, self._replies, self._log):
            with suppress(OSError):
                stream.close()

    def _exchange(self, command: int, data: bytes) -> bytes:
        with suppress(OSError):  # if it has died, reading says why
            self._requests.write(_REQUEST.pack(command, len(data)) + data)
            self._requests.flush()
        (size,) = _REPLY.unpack(self._read(_REPLY.size))
        self._check_reply_size(size)
        return self._read(size)

    def _interrupt(self) -> None:
        self._process.kill()

    def _read(self, size: int) -> bytes:
        data = self._replies.read(size)
        if len(data) < size:
            raise self._death()
        return data

    def _death(self) -> StapesError:
        status = self._process.wait()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").splitlines()[:_LOG_LINES]
        return self._failure("\n".join([f"the program stopped ({cause})", *log]))
