"""`stapes verify`: runs the verification, and writes its report with the firmware that it checked."""

import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stapes.generator.design.chain import Design
from stapes.generator.emit import emit
from stapes.generator.errors import InputError
from stapes.generator.output import write_folder
from stapes.generator.spec import Spec
from stapes.sim.trials import Recordings
from stapes.sim.verification import Verification, verify_firmware
from stapes.targets import Target

from .facts import facts
from .page import page


@dataclass(frozen=True)
class Report:
    verification: Verification
    notes: tuple[str, ...]
    html: Path
    json: Path

    @property
    def passed(self) -> bool:
        return self.verification.passed


def make_report(
    spec: Spec,
    design: Design,
    targets: Sequence[Target],
    audio: Sequence[Path],
    words: Path | None,
    folder: Path,
    firmware: Path | None,
    compiler: str | None,
    progress: Callable[[str], None],
) -> Report:
    if firmware and not (firmware / "include" / f"{design.device.name}.h").is_file():
        raise InputError(f"--firmware: {firmware} has no include/{design.device.name}.h")
    if words and not design.recogniser:
        raise InputError("--words: the spec has no [recognition]")
    recordings = Recordings(design, audio)
    builds = {} if firmware else {target.name: emit(design, target) for target in targets}
    files = {
        f"firmware/{target}/{name}": content for target in builds for name, content in builds[target].items()
    }
    with tempfile.TemporaryDirectory(prefix="stapes-") as scratch:
        write_folder(Path(scratch), files)
        folders = {target.name: firmware or Path(scratch, "firmware", target.name) for target in targets}
        result = verify_firmware(
            design, folders, spec.require, recordings.trials(), compiler, progress, words
        )

    progress("Writing the report")
    notes = (*design.notes, *recordings.notes)
    data = facts(result, notes, compiler)
    files |= {
        "report.json": json.dumps(data, indent=1).encode(),
        "report.html": page(result, data, audio[0] if audio else None).encode(),
    }
    write_folder(folder, files, ".stapes-verify.json", prune=not firmware)
    return Report(result, notes, folder / "report.html", folder / "report.json")
