"""`stapes measure`: from a recording of the probe to a file for `feedback.paths`."""

from pathlib import Path

from stapes.generator.design.chain import Design
from stapes.generator.design.paths import MEASURED_SIGNATURE
from stapes.generator.errors import InputError
from stapes.generator.output import write_file
from stapes.generator.readers.audio import AudioReader
from stapes.sim.identification import MeasuredPath, identify

MAX_SECONDS = 120  # of a recording that are searched for the probe


def measure_path(design: Design, recording: Path, output: Path, channel: int | None) -> MeasuredPath:
    if not design.probe:
        raise InputError("the spec's firmware has no probe; set feedback.probe = true, and build again")
    rate = design.device.sample_rate_hz
    with AudioReader(recording, rate, channel) as reader:
        if reader.file_rate_hz != rate:
            raise InputError(
                f"{recording}: at {reader.file_rate_hz} Hz; keep the device's own samples, at {rate} Hz"
            )
        samples = next(reader.chunks(MAX_SECONDS * rate))
    try:
        path = identify(design.probe, samples, design.device.block_samples)
    except InputError as error:
        raise InputError(f"{recording}: {error}") from None
    lines = [
        f"{MEASURED_SIGNATURE.decode()} Sample rate: {rate} Hz",
        *(f"{tap:.9f}" for tap in path.taps),
        "",
    ]
    write_file(output, "\n".join(lines).encode(), MEASURED_SIGNATURE)
    return path
