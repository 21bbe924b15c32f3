"""A process that takes requests on its standard input and replies on its standard output."""

import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

_LOG_LINES = 12  # a finding and its innermost frames


class Pipes:
    def __init__(
        self, command: Sequence[str | Path], failure: Callable[[str], Exception], **options: Any
    ) -> None:
        self._failure = failure
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (a pipe could fill up and block the program)
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log, **options
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout

    def write(self, data: bytes) -> None:
        with suppress(OSError):  # if it has died, reading says why
            self._requests.write(data)
            self._requests.flush()

    def read(self, size: int) -> bytes:
        data: bytes = self._replies.read(size)
        if len(data) < size:
            raise self._death()
        return data

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for stream in (self._requests, self._replies, self._log):
            with suppress(OSError):
                stream.close()

    def _death(self) -> Exception:
        status = self._process.wait()
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(0)
        log = self._log.read().decode(errors="replace").splitlines()[:_LOG_LINES]
        return self._failure("\n".join([f"the program stopped ({cause})", *log]))
