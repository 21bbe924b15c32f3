"""The public Python API. Imports are late so that the command line starts at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from stapes.generator.errors import InputError
from stapes.targets import Target, all_targets

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from stapes.generator.arrays import Floats, Samples
    from stapes.generator.design.chain import Design
    from stapes.generator.spec import Spec
    from stapes.sim.identification import MeasuredPath

    from .enhancer_training import TrainedEnhancer
    from .recognition import Recognized
    from .refitting import Fitted
    from .report import Report
    from .sweeping import Swept
    from .training import Trained

Progress = Callable[[str], None]
ENHANCER_STEPS = 5000


@dataclass(frozen=True)
class Built:
    design: Design
    folder: Path
    stale: tuple[str, ...] = ()  # with `check`: the files that a build would change


def _quiet(_: str) -> None:
    pass


def new(folder: str | Path) -> Path:
    """Write a starter project that builds and verifies as it is."""
    from stapes.generator.output import write_folder

    from .starter import starter_files

    write_folder(Path(folder), starter_files())
    return Path(folder)


def design(spec: str | Path = ".") -> Design:
    """Read a `stapes.toml`, or the folder that holds one, and decide every number of the device."""
    return _design(spec, _quiet)[1]


def build(
    spec: str | Path = ".",
    *,
    target: str | None = None,
    output: str | Path | None = None,
    check: bool = False,
    progress: Progress = _quiet,
) -> Built:
    """Design, and write the firmware folder: by default `firmware` beside the spec.

    With `check`, write nothing, and list in `stale` what would change.
    """
    from stapes.generator.emit import emit
    from stapes.generator.output import differences, write_folder

    chosen = _target(target) if target else None
    loaded, designed = _design(spec, progress)
    folder = Path(output or loaded.file.parent / "firmware")
    files, ledger = emit(designed, chosen or _target(loaded.device.target)), ".stapes-build.json"
    if check:
        return Built(designed, folder, tuple(differences(folder, files, ledger)))
    write_folder(folder, files, ledger)
    return Built(designed, folder)


def verify(
    spec: str | Path = ".",
    *,
    targets: Sequence[str] = (),
    audio: Sequence[str | Path] = (),
    words: str | Path | None = None,
    output: str | Path | None = None,
    firmware: str | Path | None = None,
    compiler: str | None = None,
    progress: Progress = _quiet,
) -> Report:
    """Build, compile, run and compare; write the report, by default in `report` beside the spec.

    A failed check is no exception: see `Report.passed`. With `firmware`, check that folder as it is, edits
    included, in place of a new build. `compiler` is a gcc or clang to use for the targets in place of zig's.
    `words` is an index of labelled clips to test a recogniser on.
    """
    chosen = [_target(name) for name in targets]
    loaded, designed = _design(spec, progress)
    from .report import make_report  # slow to import, so after the first sign of life

    folder = Path(output or loaded.file.parent / "report")
    recordings, given = [Path(file) for file in audio], Path(firmware) if firmware else None
    chosen = chosen or [_target(loaded.device.target)]
    clips = Path(words) if words else None
    with _simulating(progress):
        return make_report(loaded, designed, chosen, recordings, clips, folder, given, compiler, progress)


def run(
    spec: str | Path,
    source: str | Path,
    output: str | Path,
    *,
    engine: str = "fixed",
    path: int | None = None,
    channel: int | None = None,
    progress: Progress = _quiet,
) -> tuple[str, ...]:
    """Process an audio file in constant memory, and return notes on what was done to the input.

    `engine` is `reference`, `fixed`, `host` or a core. `path` closes the loop through the spec's path of that
    number, from 1; otherwise the path is the canceller's own model.
    """
    designed = _design(spec, progress)[1]
    from .audio import process_file

    with _simulating(progress):
        notes = process_file(designed, Path(source), Path(output), engine, path, channel, progress)
    return designed.notes + notes


def process(
    designed: Design, samples: ArrayLike, *, engine: str = "fixed", path: int | None = None
) -> Samples | Floats:
    """As `run`, on 16-bit samples at the device's rate. The reference answers in floats of the same scale."""
    from .audio import process_samples

    return process_samples(designed, samples, engine, path)


def fit(
    spec: str | Path,
    audiogram: str | Path,
    output: str | Path,
    *,
    listener: str | None = None,
    ear: str | None = None,
    gains: bool = False,
    max_output_db_spl: float | None = None,
) -> Fitted:
    """Write a fitting that the spec's firmware loads at run time.

    With `gains`, the file holds target gains and not an audiogram. The limit may be lowered, never raised.
    """
    from stapes.generator.spec_file import load_spec

    from .refitting import make_fitting

    return make_fitting(
        load_spec(spec), Path(audiogram), Path(output), listener, ear, gains, max_output_db_spl
    )


def measure(
    spec: str | Path, recording: str | Path, output: str | Path, *, channel: int | None = None
) -> MeasuredPath:
    """Estimate a feedback path, delay included, from a recording of the firmware's probe, and write it."""
    from .measuring import measure_path

    return measure_path(design(spec), Path(recording), Path(output), channel)


def train(
    indexes: Sequence[str | Path],
    output: str | Path,
    *,
    noise: Sequence[str | Path] = (),
    em: str = "incremental",
    progress: Progress = _quiet,
) -> Trained:
    """Train a word model on labelled clips. `em` is `incremental`, `interpolated`, `decay` or `batch`."""
    from . import training

    sources, noises = [Path(index) for index in indexes], [Path(file) for file in noise]
    with _simulating(progress):
        return training.train(sources, Path(output), noise=noises, em=em, progress=progress)


def train_enhancer(
    speech: Sequence[str | Path],
    output: str | Path,
    *,
    noise: Sequence[str | Path] = (),
    steps: int = ENHANCER_STEPS,
    seed: int = 0,
    credit: str = "",
    progress: Progress = _quiet,
) -> TrainedEnhancer:
    """Train the `learned` enhancer on files or folders of clean speech, and of noise. Needs JAX."""
    from . import enhancer_training

    talkers, noises = [Path(source) for source in speech], [Path(source) for source in noise]
    return enhancer_training.train_enhancer(talkers, Path(output), noises, steps, seed, credit, progress)


def recognize(
    spec: str | Path,
    index: str | Path,
    output: str | Path,
    *,
    adapt: str | Path | None = None,
    engine: str = "fixed",
    reject: bool = True,
    progress: Progress = _quiet,
) -> Recognized:
    """Write the index with a column `recognized`.

    For each speaker: reset, adapt on their `adapt` clips in order without the labels, freeze, recognise.
    """
    from .recognition import recognize_index

    designed, lessons = _design(spec, progress)[1], Path(adapt) if adapt else None
    if not designed.recogniser:
        raise InputError(f"{spec}: the spec has no [recognition]")
    with _simulating(progress):
        return recognize_index(designed, Path(index), Path(output), lessons, engine, reject, progress)


def sweep(
    spec: str | Path,
    audiograms: str | Path,
    output: str | Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = _quiet,
) -> Swept:
    """Fit and certify every ear of a file against the spec's device; write a CSV, and a plot beside it.

    It uses `jobs` processes (default: every core), or the Dask cluster at `scheduler`.
    """
    from .sweeping import sweep_ears

    return sweep_ears(*_design(spec, progress), Path(audiograms), Path(output), jobs, scheduler, progress)


def list_targets() -> list[tuple[Target, str]]:
    """Each target, and what runs it on this machine."""
    from stapes.sim.engines.availability import describe_engine

    return [(target, describe_engine(target)) for target in all_targets().values()]


def _design(spec: str | Path, progress: Progress) -> tuple[Spec, Design]:
    from stapes.generator.spec_file import load_spec

    loaded = load_spec(spec)
    progress("Designing")
    from stapes.generator.design.designer import design as design_spec

    designed = design_spec(loaded)
    if designed.self_test:
        from stapes.sim.self_test import with_checksum

        with _simulating(progress):
            designed = with_checksum(designed)
    return loaded, designed


def _simulating(progress: Progress) -> AbstractContextManager[None]:
    from stapes.sim.jit import announcing_compilation

    return announcing_compilation(progress)


def _target(name: str) -> Target:
    if name.lower() not in all_targets():
        raise InputError(f"--target: there is no target {name!r}; choose from {', '.join(all_targets())}")
    return all_targets()[name.lower()]
