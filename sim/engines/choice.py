"""The engines that a user can name, and the firmware that those which compile need."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stapes.generator.design.chain import Design
from stapes.generator.emit import emit
from stapes.generator.errors import InputError
from stapes.generator.output import write_folder
from stapes.targets import Target, all_targets


@contextmanager
def emitted(design: Design, engine: str) -> Iterator[tuple[Path, Target]]:
    """A temporary firmware folder, and its target, for any engine but `reference` and `fixed`."""
    targets = {"host": all_targets()["portable"], **all_targets()}
    if engine not in targets:
        raise InputError(
            f"--engine: there is no engine {engine!r}; choose from reference, fixed, {', '.join(targets)}"
        )
    with tempfile.TemporaryDirectory(prefix="stapes-") as folder:
        write_folder(Path(folder), emit(design, targets[engine]))
        yield Path(folder), targets[engine]
