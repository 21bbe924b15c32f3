"""The shape of the `learned` rule's network, and the file that holds its weights."""

import json
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..arrays import Floats
from ..errors import InputError
from ..readers.files import reading
from .taps import quantise

SHIPPED = Path(__file__).with_name("network.json")

# What all weights of this format are trained for. A change to these or to the analysis needs a new format.
FORMAT = "stapes enhancer 1"
SIGNATURE = b'{"format":"stapes enhancer'
SAMPLE_RATE_HZ = 16000
HOP = 64
BANDS = 20
INPUTS = 3 * BANDS
UNITS = 40
CELLS = 56

WEIGHT_BITS = 12
MAX_WEIGHT = 32767 / 2**WEIGHT_BITS
_MAX_BYTES = 2_000_000


class Weights(NamedTuple):
    """A row an output. The last column is the bias."""

    units: Floats  # of the inputs
    cells: Floats  # of the units and the cells: each cell's gate, then each cell's proposal
    outputs: Floats  # of the units and the cells
    direct: Floats  # one row: of each band's first input, in its own output. No bias.


SHAPES = {
    "units": (UNITS, INPUTS + 1),
    "cells": (2 * CELLS, UNITS + CELLS + 1),
    "outputs": (BANDS, UNITS + CELLS + 1),
    "direct": (1, BANDS),
}


class _File(BaseModel):
    model_config = ConfigDict(strict=True)

    format: Literal["stapes enhancer 1"]
    credit: str
    weights_q12: dict[str, list[list[Annotated[int, Field(ge=-32767, le=32767)]]]]


def read_weights(path: Path) -> tuple[Weights, str]:
    """The weights, and the credit for their data."""
    with reading(path, "enhancer weights", _MAX_BYTES):
        contents = path.read_bytes()
    refusal = f"{path}: is not a file of weights from this version's `stapes train-enhancer`"
    try:
        file = _File.model_validate_json(contents)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{refusal}: {' '.join([*map(str, first['loc']), first['msg']])}") from None
    for name, (rows, columns) in SHAPES.items():
        if [len(row) for row in file.weights_q12.get(name, [])] != [columns] * rows:
            raise InputError(f"{refusal}: `{name}` is not {rows} rows of {columns}")
    return Weights(*(np.array(file.weights_q12[name]) / 2**WEIGHT_BITS for name in SHAPES)), file.credit


def encode_weights(weights: Weights, credit: str) -> bytes:
    integers = {name: quantise(table, WEIGHT_BITS).tolist() for name, table in weights._asdict().items()}
    text = json.dumps({"format": FORMAT, "credit": credit, "weights_q12": integers}, separators=(",", ":"))
    return text.encode() + b"\n"
