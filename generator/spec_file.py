"""Reads `stapes.toml`, and words what is wrong with it."""

import difflib
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .errors import InputError
from .spec import PathFile, Section, Spec

MAX_BYTES = 1 << 20


def load_spec(path: str | Path = ".") -> Spec:
    """Read a spec, given its file or the folder that holds `stapes.toml`."""
    file = Path(path) / "stapes.toml" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: there is no such spec; `stapes new DIR` writes a starter project")
    if file.stat().st_size > MAX_BYTES:
        raise InputError(f"{file}: a spec has at most {MAX_BYTES} bytes")
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
        return Spec.model_validate(table, context={"file": file, "folder": file.parent})
    except ValidationError as error:
        # A misspelt key also shows up as a missing one; the misspelling is the cause.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise InputError(f"{file}: {_describe(first)}") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{file}: cannot be read as TOML in UTF-8: {error}") from None


@contextmanager
def blame(spec: Spec, key: str) -> Iterator[None]:
    """Name the spec and its key in any complaint about the input."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{spec.file}: {key}: {error}") from None


def _describe(error: Any) -> str:
    names = [part for part in error["loc"] if isinstance(part, str)]
    message = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if error["type"] == "extra_forbidden":
        message = f"unknown key{_suggestion(names)}"
    elif error["type"] == "missing":
        message = "is required"
    elif error["type"] == "model_type":
        message = f"should be a section, written [{names[-1]}]"
    elif not isinstance(error["input"], dict) and "no file" not in message:
        message += f" (it is {error['input']!r:.60})"
    return f"{'.'.join(names[:3])}: {message}" if names else message


def _suggestion(names: list[str]) -> str:
    keys = {
        ""
        if model is Spec
        else "feedback.paths."
        if model is PathFile
        else f"{model.__name__.lower()}.": model
        for model in Section.__subclasses__()
    }
    here = "".join(f"{name}." for name in names[:-1])
    word = names[-1].lower()
    homes = [home for home, model in keys.items() if word in model.model_fields and home != here]
    near = difflib.get_close_matches(word, keys[here].model_fields, n=1, cutoff=0.5)
    if homes:
        return f"; did you mean {homes[0]}{word}?"
    return (
        f"; did you mean {near[0]}?" if near else f"; the keys here are {', '.join(keys[here].model_fields)}"
    )
