"""The command line. Each command is one call into the API, and prints what came of it."""

import io
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, cast

import typer

from stapes.generator.errors import InputError, StapesError

from . import api, summary

app = typer.Typer(
    help="From an audiogram to howl-proof hearing-aid firmware, verified bit for bit.",
    epilog="Exit status: 0 done, 1 a check or requirement failed, 2 bad input.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Spec = Annotated[Path, typer.Argument(help="A stapes.toml, or the folder that holds one.")]


@app.command()
def new(folder: Path) -> None:
    """Write a starter project that builds and verifies as it is."""
    api.new(folder)
    print(f"Wrote a starter project in {folder}. Run `stapes verify` there.")


@app.command()
def build(
    spec: Spec = Path(),
    target: Annotated[str | None, typer.Option(help="In place of the spec's.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: firmware, beside the spec.")
    ] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; fail if the folder is stale.")
    ] = False,
) -> None:
    """Design, and write the firmware folder."""
    with _progress() as progress:
        built = api.build(spec, target=target, output=output, check=check, progress=progress)
    if built.stale:
        raise StapesError(f"{built.folder} is stale; a build would change {', '.join(built.stale)}")
    _notes(built.design.notes)
    print(
        *summary.design_lines(built.design),
        f"{'Up to date' if check else 'Firmware'}: {built.folder}",
        sep="\n",
    )


@app.command()
def verify(
    spec: Spec = Path(),
    target: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: the spec's.")] = None,
    audio: Annotated[list[Path] | None, typer.Option(help="Repeatable: your own test audio.")] = None,
    words: Annotated[Path | None, typer.Option(help="An index of labelled clips, for a recogniser.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: report, beside the spec.")
    ] = None,
    firmware: Annotated[
        Path | None, typer.Option(help="Check this folder as it is, not a new build.")
    ] = None,
    compiler: Annotated[str | None, typer.Option(help="Your own gcc or clang for the targets.")] = None,
) -> None:
    """Build, compile, run and compare; write report.json and report.html."""
    with _progress() as progress:
        report = api.verify(
            spec,
            targets=target or (),
            audio=audio or (),
            words=words,
            output=output,
            firmware=firmware,
            compiler=compiler,
            progress=progress,
        )
    _notes(report.notes)
    print(*summary.report_lines(report), sep="\n")
    raise typer.Exit(0 if report.passed else 1)


@app.command()
def run(
    spec: Spec,
    source: Annotated[Path, typer.Argument(metavar="IN", help="Any audio file, at any rate.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A .wav or .flac file.")],
    engine: Annotated[str, typer.Option(help="reference, fixed, host or a core.")] = "fixed",
    path: Annotated[
        int | None, typer.Option(help="Close the loop through the spec's Nth path, from 1.")
    ] = None,
    channel: Annotated[int | None, typer.Option(help="Of the input, from 1. Default: the first.")] = None,
) -> None:
    """Process audio."""
    with _progress() as progress:
        notes = api.run(spec, source, output, engine=engine, path=path, channel=channel, progress=progress)
    _notes(notes)


@app.command()
def fit(
    spec: Spec,
    audiogram: Path,
    output: Annotated[Path, typer.Option("--output", "-o", help="The fitting to write.")],
    listener: Annotated[str | None, typer.Option(help="Default: the spec's.")] = None,
    ear: Annotated[str | None, typer.Option(help="left or right. Default: the spec's.")] = None,
    gains: Annotated[bool, typer.Option("--gains", help="The file holds target gains.")] = False,
    max_output_db_spl: Annotated[float | None, typer.Option(help="A lower limit than the device's.")] = None,
) -> None:
    """Write a fitting that the spec's firmware loads at run time."""
    fitted = api.fit(
        spec, audiogram, output, listener=listener, ear=ear, gains=gains, max_output_db_spl=max_output_db_spl
    )
    _notes(fitted.design.notes)
    print(*summary.design_lines(fitted.design), f"Fitting: {output}, {len(fitted.data)} bytes", sep="\n")


@app.command()
def measure(
    spec: Spec,
    recording: Annotated[Path, typer.Argument(help="The blocks that the probe put in `record`.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV to write.")],
    channel: Annotated[int | None, typer.Option(help="Of the recording, from 1. Default: the first.")] = None,
) -> None:
    """Estimate a feedback path, delay included, from a recording of the probe."""
    path = api.measure(spec, recording, output, channel=channel)
    print(f"The path starts after {path.delay_samples} samples, and is {path.snr_db:.0f} dB above the noise.")
    print(f"Add {output} to feedback.paths, with delay_samples = 0.")


@app.command()
def train(
    index: Annotated[list[Path], typer.Argument(help="CSVs of clips, or folders with a subfolder a word.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write.")],
    noise: Annotated[list[Path] | None, typer.Option(help="Repeatable: noise to mix into a copy.")] = None,
    em: Annotated[str, typer.Option(help="incremental, interpolated, decay or batch.")] = "incremental",
) -> None:
    """Train a word model."""
    with _progress() as progress:
        trained = api.train(index, output, noise=noise or (), em=em, progress=progress)
    print(trained)


@app.command()
def train_enhancer(
    speech: Annotated[list[Path], typer.Argument(help="Files or folders of clean speech.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The weights to write.")],
    noise: Annotated[list[Path] | None, typer.Option(help="Repeatable: a file or folder of noise.")] = None,
    steps: Annotated[int, typer.Option(help="About ten a second on one core.")] = api.ENHANCER_STEPS,
    seed: int = 0,
    credit: Annotated[str, typer.Option(help="For the recordings; it is kept with the weights.")] = "",
) -> None:
    """Train the learned enhancer."""
    with _progress() as progress:
        trained = api.train_enhancer(
            speech, output, noise=noise or (), steps=steps, seed=seed, credit=credit, progress=progress
        )
    print(trained)


@app.command()
def recognize(
    spec: Spec,
    index: Annotated[Path, typer.Argument(help="A CSV of clips, or a folder with a subfolder a word.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV to write.")],
    adapt: Annotated[Path | None, typer.Option(help="Clips to adapt on first, without their labels.")] = None,
    engine: Annotated[str, typer.Option(help="reference, fixed, host or a core.")] = "fixed",
    reject: Annotated[bool, typer.Option(help="Leave empty what is no command.")] = True,
) -> None:
    """Recognise clips, speaker by speaker."""
    with _progress() as progress:
        result = api.recognize(
            spec, index, output, adapt=adapt, engine=engine, reject=reject, progress=progress
        )
    print(result)


@app.command()
def sweep(
    spec: Spec,
    audiograms: Annotated[Path, typer.Argument(help="A file of many people's audiograms.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV to write; a plot goes beside it.")],
    jobs: Annotated[int | None, typer.Option(help="Processes. Default: one for each core.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler to use.")] = None,
) -> None:
    """Fit and certify a whole population against one device."""
    with _progress() as progress:
        swept = api.sweep(spec, audiograms, output, jobs=jobs, scheduler=scheduler, progress=progress)
    print(swept)


@app.command()
def targets() -> None:
    """List the cores, and what runs each on this machine."""
    for target, runner in api.list_targets():
        print(f"{target.name:15}{target.description:52}{runner}")


@contextmanager
def _progress() -> Iterator[api.Progress]:
    """A spinner on a terminal; in a log, a line for each kind of step."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda step: status.update(Text(step))
        return
    seen = set()

    def log(step: str) -> None:
        if (kind := step.split()[0]) not in seen:
            seen.add(kind)
            print(f"{kind.rstrip(':')}...", file=sys.stderr)

    yield log


def _notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def main() -> None:
    # Unwind on a kill as on Ctrl-C, so that a half-made output is undone.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A label or file name that the terminal's encoding lacks must not fail a command that has done its work.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        app(prog_name="stapes")
    except (StapesError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | OSError) else 1)
