"""A fitting as bytes: "STPF", a version, the device's id, 16-bit words, and a CRC-32 of all that."""

import struct
import zlib
from enum import IntEnum

import numpy as np

from .arrays import Ints
from .design.controls import Controls

MAGIC = b"STPF"
FITTING_FORMAT = 1
_HEADER = struct.Struct("<4sII")
_LARGEST = 1 << 16


class Status(IntEnum):
    """As the firmware's `aid_status`."""

    OK = 0
    BAD_SIZE = 1
    BAD_FORMAT = 2
    BAD_VERSION = 3
    BAD_CHECKSUM = 4
    WRONG_DEVICE = 5
    OUT_OF_RANGE = 6


def encode_fitting(controls: Controls, words: Ints | None = None) -> bytes:
    """Of the design's own fitting, or of other words for the same device."""
    body = _HEADER.pack(MAGIC, FITTING_FORMAT, controls.device_id)
    body += (controls.words if words is None else words).astype("<i2").tobytes()
    return body + zlib.crc32(body).to_bytes(4, "little")


def fitting_words(data: bytes) -> Ints:
    return np.frombuffer(data[_HEADER.size : -4], "<i2").astype(np.int64)


def check_fitting(controls: Controls, data: bytes) -> Status:
    """What the firmware of this design answers."""
    if not _HEADER.size + 4 <= len(data) <= _LARGEST:
        return Status.BAD_SIZE
    magic, version, device_id = _HEADER.unpack_from(data)
    sized = len(data) == len(encode_fitting(controls))
    if magic != MAGIC:
        return Status.BAD_FORMAT
    if version != FITTING_FORMAT:
        return Status.BAD_VERSION
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        return Status.BAD_CHECKSUM if sized else Status.BAD_SIZE
    if device_id != controls.device_id or not sized:
        return Status.WRONG_DEVICE
    words, places = fitting_words(data), controls.places
    within = all(
        f.low <= words[places[f.name]].min() and words[places[f.name]].max() <= f.high
        for f in controls.fields
    )
    proved = np.abs(words[places["taps"]]).sum() <= controls.max_absolute_sum
    return Status.OK if within and proved else Status.OUT_OF_RANGE
