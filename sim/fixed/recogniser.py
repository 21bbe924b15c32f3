"""The recogniser in integers, and its saved state."""

import zlib
from enum import IntEnum

import numpy as np

from stapes.generator.arrays import Floats, Ints, Samples
from stapes.generator.design.chain import Design

from ..listener_model import ListenerModel
from .boundaries import FixedBoundaries
from .chain import FixedModel
from .decoder import FixedDecoder
from .frontend import FixedFrontend

Status = IntEnum(
    "Status",
    ["OK", "BAD_SIZE", "BAD_FORMAT", "BAD_VERSION", "BAD_CHECKSUM", "WRONG_DEVICE", "OUT_OF_RANGE"],
    start=0,
)


def with_checksum(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4, "little")


class FixedListener(ListenerModel):
    def __init__(self, design: Design, path: Floats | None = None) -> None:
        self._path = path
        super().__init__(design)

    def _create_parts(self) -> None:
        self._chain = FixedModel(self.design, self._path)
        self.frontend = FixedFrontend(self.recogniser.frontend)
        self.boundaries = FixedBoundaries(self.recogniser.boundaries)
        self.decoder = FixedDecoder(self.recogniser.decoder)

    def _tap(self, sound: Samples) -> Samples:
        if self.design.stages.canceller:
            trace = self._chain.process(sound, traced=True).trace
            return self._chain.probes.block.read(trace, "canceller", "out").astype(np.int16).ravel()
        return self._chain.process(sound).out if self.design.listens_to_output else sound

    @property
    def floor(self) -> int:
        return self.boundaries.floor

    @property
    def gaussians(self) -> Ints:
        """Each inverse deviation in Q10 and centre in Q6, where they can adapt."""
        design, (means, inverses) = self.recogniser.decoder, self.decoder.parameters()
        terms = np.dstack([inverses * design.gaussians.units * 1024, means * inverses * 64 - 0.5])
        return np.rint(terms if design.adaptation else terms[:0]).astype(np.int32)

    def save_adaptation(self) -> bytes:
        header = np.array(self.recogniser.saved_header, "<u4")
        return with_checksum(header.tobytes() + self.decoder.export().astype("<i4").tobytes())

    def restore_adaptation(self, data: bytes) -> Status:
        header = self.recogniser.saved_header
        words = np.frombuffer(data, "<u4", len(data) // 4)
        if len(words) <= len(header):
            return Status.BAD_SIZE
        magic, version, fingerprint, count = words[: len(header)].tolist()
        faults = [
            (Status.BAD_FORMAT, magic != header[0]),
            (Status.BAD_VERSION, version != header[1]),
            (Status.BAD_SIZE, len(data) != 4 * (len(header) + count + 1)),
            (Status.BAD_CHECKSUM, with_checksum(data[:-4]) != data),
            (Status.WRONG_DEVICE, (fingerprint, count) != header[2:]),
        ]
        if status := next((status for status, found in faults if found), None):
            return status
        restored = self.decoder.restore(words[len(header) : -1].astype(np.int32))
        return Status.OK if restored else Status.OUT_OF_RANGE
