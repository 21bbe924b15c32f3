"""`stapes sweep`: fits and certifies every ear of a file, in parallel, and picks up where it was stopped."""

import hashlib
import json
import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import joblib

from stapes.generator.design.chain import Design
from stapes.generator.design.population import ERROR, LIMITED, MET, MISSED, Outcome, fit_ears
from stapes.generator.design.prescription import NAL_HZ
from stapes.generator.errors import InputError
from stapes.generator.output import check_writable, write_file, write_folder
from stapes.generator.readers.ears import Ear, read_ears
from stapes.generator.spec import Spec
from stapes.generator.spreadsheet import csv_bytes

from .report.population import population_png

_BATCH = 32
_LEDGER = ".stapes-sweep.json"
_JOURNAL = b"Stapes sweep in progress, format 1: "
_COLUMNS = ["listener", "ear", "status", "loss_db_hl", "fit_error_db", "margin_db"]


@dataclass(frozen=True)
class Swept:
    csv: Path
    plot: Path
    outcomes: list[Outcome]  # for each ear, in the file's order

    def __str__(self) -> str:
        counts = Counter(outcome.status for outcome in self.outcomes)
        return (
            f"{len(self.outcomes):,} ears: {counts[MET]:,} get their prescription, feedback limits "
            f"{counts[LIMITED]:,}, too few taps {counts[MISSED]:,}, "
            f"and {counts[ERROR]:,} could not be fitted.\nWrote {self.csv} and {self.plot}."
        )


def sweep_ears(
    spec: Spec,
    design: Design,
    audiograms: Path,
    output: Path,
    jobs: int | None,
    scheduler: str | None,
    progress: Callable[[str], None],
) -> Swept:
    if not design.stages.controls or not design.wearer:
        raise InputError(f"{spec.file}: there is no [fitting] to sweep")
    if jobs is not None and jobs < 1:
        raise InputError("--jobs: must be at least 1")
    plot, journal = output.with_name(f"{output.stem}-plot.png"), output.with_name(f"{output.name}.partial")
    check_writable(output.parent, [output.name, plot.name], _LEDGER)
    ears = read_ears(audiograms)
    job = [version("stapes"), design.stages.controls.device_id, spec.model_dump_json(), repr(ears)]
    job.append(pickle.dumps(design.wearer.ear))  # the responses' values, of which the spec has only the names
    done = _resume(journal, hashlib.sha256(repr(job).encode()).hexdigest())

    starts = [start for start in range(0, len(ears), _BATCH) if start not in done]
    with (
        _workers(min(jobs or joblib.cpu_count(), len(starts) or 1), scheduler) as parallel,
        journal.open("a") as log,
    ):
        batches = (
            joblib.delayed(_batch)(spec, design, start, ears[start : start + _BATCH]) for start in starts
        )
        for start, outcomes in parallel(batches):
            done[start] = outcomes
            print(json.dumps([start, outcomes]), file=log, flush=True)
            progress(f"Fitting: {sum(map(len, done.values())):,} of {len(ears):,} ears")

    outcomes = [outcome for start in sorted(done) for outcome in done[start]]
    files = {output.name: csv_bytes(_rows(ears, outcomes)), plot.name: population_png(outcomes)}
    write_folder(output.parent, files, _LEDGER, prune=False)
    journal.unlink()
    return Swept(output, plot, outcomes)


def _batch(spec: Spec, design: Design, start: int, ears: list[Ear]) -> tuple[int, list[Outcome]]:
    return start, fit_ears(spec, design, ears)


def _resume(journal: Path, job: str) -> dict[int, list[Outcome]]:
    """The batches that an earlier run of this same job finished. A line that was cut short is dropped."""
    header = _JOURNAL + job.encode()
    lines = journal.read_bytes().split(b"\n")[:-1] if journal.is_file() else []
    kept = lines[1:] if lines[:1] == [header] else []
    write_file(journal, b"\n".join([header, *kept, b""]), _JOURNAL)
    return {start: [Outcome(*row) for row in rows] for start, rows in map(json.loads, kept)}


@contextmanager
def _workers(jobs: int, scheduler: str | None) -> Iterator[joblib.Parallel]:
    with ExitStack() as stack:
        if scheduler:
            try:
                from distributed import Client

                stack.enter_context(Client(scheduler, timeout=10))
            except ImportError:
                raise InputError("--scheduler: needs Dask; install Stapes with its extra `cluster`") from None
            except (OSError, ValueError) as error:
                raise InputError(f"--scheduler: cannot reach {scheduler}: {error}") from None
            stack.enter_context(joblib.parallel_config(backend="dask"))
        yield joblib.Parallel(-1 if scheduler else jobs, batch_size=1, return_as="generator_unordered")


def _rows(ears: list[Ear], outcomes: list[Outcome]) -> Iterator[list[str]]:
    yield [*_COLUMNS, *(f"shortfall_{hz:g}_hz_db" for hz in NAL_HZ), "notes"]
    for ear, o in zip(ears, outcomes, strict=True):
        cells = [ear.listener, ear.side, o.status, o.loss_db_hl, o.fit_error_db, o.margin_db]
        cells += [*o.shortfalls_db, *[None] * (len(NAL_HZ) - len(o.shortfalls_db)), o.notes]
        yield ["" if cell is None else str(cell) for cell in cells]
