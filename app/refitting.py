"""`stapes fit`: a fitting for another wearer of the same device."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from stapes.generator.design.chain import Design
from stapes.generator.design.designer import design
from stapes.generator.errors import InputError
from stapes.generator.fitting import MAGIC, encode_fitting
from stapes.generator.output import write_file
from stapes.generator.spec import Fitting, Spec


@dataclass(frozen=True)
class Fitted:
    design: Design  # as if the firmware had been built for this wearer
    data: bytes  # what `aid_load_fitting` takes


def make_fitting(
    spec: Spec,
    source: Path,
    output: Path,
    listener: str | None,
    ear: str | None,
    gains: bool,
    max_output_db_spl: float | None,
) -> Fitted:
    """The spec's listener, ear and rule hold unless others are given."""
    if not spec.fitting:
        raise InputError(f"{spec.file}: there is no [fitting], so its firmware loads none")
    if gains and (listener or ear):
        raise InputError("--listener and --ear choose within an audiogram, and not within --gains")
    device, own = spec.device, spec.fitting
    if max_output_db_spl is not None:
        if not 60 <= max_output_db_spl <= device.max_output_db_spl:
            raise InputError(
                f"--max-output-db-spl: must be from 60 to the device's {device.max_output_db_spl:g}"
            )
        device = device.model_copy(update={"max_output_db_spl": max_output_db_spl})
    keys = {
        "audiogram": source,
        "listener": listener or own.listener,
        "ear": ear or own.ear,
        "rule": own.rule,
    }
    try:
        fitting = Fitting.model_validate(({"gains": source} if gains else keys) | {"taps": own.taps})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}") from None

    fitted = design(spec.model_copy(update={"device": device, "fitting": fitting, "recognition": None}))
    assert fitted.stages.controls
    data = encode_fitting(fitted.stages.controls)
    write_file(output, data, MAGIC)
    return Fitted(fitted, data)
