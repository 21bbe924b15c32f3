"""What every running program has in common: messages, a deadline and an end."""

from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Self

from stapes.generator.errors import StapesError

MESSAGE_BYTES = 1 << 20
ENTRY = "harness_call"


class Program(ABC):
    """A compiled C program whose statics persist from call to call. An error in a call closes it."""

    timeout_s: float = 60  # for one call

    def __init__(self, name: str) -> None:
        self.name = name
        self._closed = False
        # The C runs on a thread of its own, which leaves this one free for the deadline and for Ctrl-C.
        self._worker = ThreadPoolExecutor(1)

    def call(self, command: int, data: bytes = b"") -> bytes:
        """Pass a message to `harness_call`, and return its reply."""
        if len(data) > MESSAGE_BYTES:
            raise ValueError(f"a message holds at most {MESSAGE_BYTES} bytes, not {len(data)}")
        if not 0 <= command < 1 << 32:
            raise ValueError(f"command {command} does not fit a uint32_t")
        if self._closed:
            raise StapesError(f"{self.name}: the program is no longer running")
        reply = self._worker.submit(self._exchange, command, data)
        try:
            return reply.result(self.timeout_s)
        except BaseException as error:
            while not reply.done():
                self._interrupt()
                wait([reply], 0.05)
            self.close()
            if isinstance(error, TimeoutError):
                raise self._failure(
                    f"no reply after {self.timeout_s:g} s, so probably an endless loop"
                ) from None
            raise

    def close(self) -> None:
        self._closed = True
        self._worker.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _exchange(self, command: int, data: bytes) -> bytes: ...

    @abstractmethod
    def _interrupt(self) -> None:
        """Make `_exchange` give up. Called from another thread."""

    def _failure(self, cause: str) -> StapesError:
        return StapesError(f"{self.name}: {cause}")

    def _check_reply_size(self, size: int) -> None:
        if size > MESSAGE_BYTES:
            raise StapesError(f"{self.name}: {ENTRY} returned {size} bytes, more than a message holds")
