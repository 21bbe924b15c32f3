"""Opening users' files: size limits, decoding, and libraries' failures as InputError."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ..errors import InputError

MAX_TEXT_BYTES = 64_000_000
NOT_TEXT = "is not UTF-8 text; save it as UTF-8 (in a spreadsheet: as CSV UTF-8 or .xlsx)"


@contextmanager
def reading(path: Path, form: str, max_bytes: float = float("inf")) -> Iterator[None]:
    """Check that the file is there and of a sane size, and report a parser's failure as the file's."""
    try:
        if not path.is_file():
            raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
        size = path.stat().st_size
        if size == 0:
            raise InputError(f"{path}: the file is empty")
        if size > max_bytes:
            raise InputError(f"{path}: is {size / 1e6:.0f} MB; the limit is {max_bytes / 1e6:.0f} MB")
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: {NOT_TEXT}") from error
    except Exception as error:  # the parsers of binary forms raise anything on a damaged file
        cause = getattr(error, "error_string", None) or getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read as {form}: {cause}") from error


def read_text(path: Path) -> str:
    with reading(path, "text", MAX_TEXT_BYTES):
        text = path.read_text(encoding="utf-8-sig")
    if "\0" in text:
        raise InputError(f"{path}: {NOT_TEXT}")
    return text


def quoted(text: str) -> str:
    """A user's text, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def some(names: Iterable[str], most: int = 10) -> str:
    """The first few choices, for a message."""
    shown = [quoted(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most] + ["..."] * (len(shown) > most))
