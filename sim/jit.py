"""numba, with a cache that follows the whole simulator's source."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# numba notices a change only in a cached function's own file, not in those of the functions that it calls.
_HERE = Path(__file__).parent
_SOURCE = b"".join(file.read_bytes() for file in [_HERE / "loop.py", *sorted(_HERE.glob("fixed/*.py"))])
_ROOT = numba.config.CACHE_DIR or platformdirs.user_cache_dir("stapes")
_CACHE = str(Path(_ROOT, "model-" + hashlib.sha256(_SOURCE).hexdigest()[:16]))


def jit_with(**options: Any) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
        try:
            return cast(F, numba.njit(cache=True, **options)(function))
        finally:
            numba.config.CACHE_DIR = theirs

    return decorate


# The models allocate nothing, so they can do without reference counts, which cost more than a block's work.
jit = jit_with(_nrt=False, error_model="numpy")


def announcing_compilation(progress: Callable[[str], None]) -> AbstractContextManager[None]:
    """Says why the first run is slow. Loading from the cache says nothing."""

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, _: event.Event) -> None:
            progress("Preparing the simulator: it is compiled once, on first use")

        def on_end(self, _: event.Event) -> None:
            pass

    return event.install_listener("numba:compile", Announcer())
