"""Writes a set of files all or not at all, and never over a file that Stapes did not write.

A hidden ledger in the folder holds the checksum of each file as it was written. A file that is not in it, or
that was edited since, is the user's.
"""

import hashlib
import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .errors import InputError

LEDGER_FORMAT = 1


def write_folder(
    folder: Path, files: Mapping[str, bytes], ledger: str | None = None, prune: bool = True
) -> None:
    """Bring the folder up to `files`; `prune` removes those written before that are no longer among them.

    With no ledger, every file that is there already is the user's.
    """
    try:
        written, digests = _read_ledger(folder, ledger), {name: _digest(files[name]) for name in files}
        changed = {name: files[name] for name in files if not _holds(folder / name, digests[name])}
        stale = {name for name in written.keys() - files.keys() if prune and (folder / name).exists()}
        check_writable(folder, [*changed, *stale], ledger)
        if ledger:
            entries = {"format": LEDGER_FORMAT, "sha256": digests if prune else written | digests}
            changed[ledger] = json.dumps(entries, indent=1).encode()
        _commit(folder, changed, stale)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: cannot be written: {error.strerror}") from None


def check_replaceable(path: Path, signature: bytes) -> None:
    """What is there already must be empty, or start with the signature of its kind."""
    if path.exists():
        with path.open("rb") as existing:
            if existing.read(len(signature)) not in (signature, b""):
                raise InputError(
                    f"{path}: is in the way, and is kept as Stapes did not write it; write elsewhere"
                )


def check_writable(folder: Path, names: Iterable[str], ledger: str | None) -> None:
    """Each name must be free, or hold a file just as Stapes wrote it."""
    written = _read_ledger(folder, ledger)
    for name in sorted(names):
        path = folder / name
        if (path.exists() or path.is_symlink()) and not _holds(path, written.get(name, "")):
            cause = "it was edited after Stapes wrote it" if name in written else "Stapes did not write it"
            raise InputError(f"{path}: is in the way, and is kept as {cause}; move it, or write elsewhere")


def differences(folder: Path, files: Mapping[str, bytes], ledger: str) -> list[str]:
    """The files that `write_folder` would add, change or remove. A checkout's line endings do not count."""

    def differs(name: str) -> bool:
        found = (folder / name).read_bytes().replace(b"\r\n", b"\n") if (folder / name).is_file() else None
        return found != files.get(name)

    sources = {
        f"src/{path.name}" for path in folder.glob("src/*.c")
    }  # `cc src/*.c` would take a stray one too
    return sorted(filter(differs, files.keys() | _read_ledger(folder, ledger).keys() | sources))


def write_file(path: Path, content: bytes, signature: bytes) -> None:
    """Write one file whole."""
    with replacing(path) as new:
        check_replaceable(path, signature)
        new.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which takes the path's place only once it is whole."""
    try:
        with _scratch(path.parent) as scratch:
            yield (new := Path(scratch, path.name))
            new.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def _scratch(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """Inside the folder, as a rename cannot leave its file system."""
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=folder, prefix=".stapes-")


def _commit(folder: Path, changed: Mapping[str, bytes], stale: set[str]) -> None:
    """Write everything aside first; then only renames remain, and each is undone if a later one fails."""
    with _scratch(folder) as scratch, ExitStack() as undo:
        new = {name: Path(scratch, f"new-{i}") for i, name in enumerate(changed)}
        for name, path in new.items():
            path.write_bytes(changed[name])
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for i, name in enumerate([*stale, *changed]):
            place, old = folder / name, Path(scratch, f"old-{i}")
            undo.callback(_restore, place, old, place.exists())
            if place.exists():
                place.replace(old)
            if name in new:
                new[name].replace(place)
        undo.pop_all()


def _restore(place: Path, old: Path, existed: bool) -> None:
    if not existed:
        place.unlink(missing_ok=True)
    elif old.exists():
        old.replace(place)


def _read_ledger(folder: Path, ledger: str | None) -> dict[str, str]:
    if not ledger or not (path := folder / ledger).exists():
        return {}
    try:
        entries = json.loads(path.read_bytes())["sha256"].items()
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: is not a list of the files that Stapes wrote; write elsewhere") from None
    home = path.parent.resolve()
    return {name: digest for name, digest in entries if (home / name).resolve().is_relative_to(home)}


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) == digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
