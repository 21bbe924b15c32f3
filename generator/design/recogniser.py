"""The word recogniser: a front end, word boundaries and a decoder, behind a buffer."""

import json
import re
import zlib
from dataclasses import dataclass
from typing import Any

from ..kernels import FirShape
from ..products import Matrix
from ..spec import Device, Recognition
from ..words.model import WordModel, load_model
from .boundaries import Boundaries
from .decoder import MAX_FRAMES, Decoder, design_decoder
from .frontend import Frontend, design_frontend

SAVED_MAGIC, SAVED_VERSION = int.from_bytes(b"STPW", "little"), 1
_BUFFER_HOPS = 25
_NAME_CHARACTERS = 28  # with the longest prefix and a suffix, within the 63 that C99 tells apart


@dataclass(frozen=True)
class Recogniser:
    model: WordModel
    settings: Recognition
    frontend: Frontend
    boundaries: Boundaries
    decoder: Decoder
    buffer_hops: int  # that can wait for the main loop
    fingerprint: int  # of the model and the method, to which a saved state belongs

    @property
    def labels(self) -> tuple[str, ...]:
        return self.model.labels

    @property
    def sources(self) -> list[str]:
        return ["recogniser", "recogniser_saved", "boundaries", *self.frontend.sources, *self.decoder.sources]

    @property
    def headers(self) -> list[str]:
        return ["recogniser_parts", *self.frontend.headers, *self.decoder.headers]

    @property
    def matrices(self) -> list[Matrix]:
        return list(self.frontend.matrices)

    @property
    def firs(self) -> list[FirShape]:
        return list(self.frontend.firs)

    @property
    def saved_header(self) -> tuple[int, int, int, int]:
        """The words that a saved state starts with. The decoder's follow, and then a checksum."""
        return SAVED_MAGIC, SAVED_VERSION, self.fingerprint, self.decoder.adapted_words

    @property
    def saved_bytes(self) -> int:
        return 4 * (len(self.saved_header) + self.decoder.adapted_words + 1)

    @property
    def literals(self) -> list[str]:
        """Each label as a C string in UTF-8. No quote, trigraph or comment mark survives the escapes."""
        escaped = (
            re.sub(rb"[^\w .,+-]", lambda byte: b"\\%03o" % byte[0][0], label.encode())
            for label in self.labels
        )
        return [f'"{text.decode()}"' for text in escaped]

    @property
    def macro_names(self) -> list[str]:
        """A piece of a C name for each label. One that would be empty or shared ends in its number."""
        names = ["_".join(re.findall("[A-Z0-9]+", label.upper()))[:_NAME_CHARACTERS] for label in self.labels]
        names = [name.rstrip("_") for name in names]
        return [
            name if name and names.count(name) == 1 else f"{name}_n{i}".lstrip("_")
            for i, name in enumerate(names)
        ]

    @property
    def manifest(self) -> dict[str, Any]:
        return {
            "labels": list(self.labels),
            **self.settings.model_dump(exclude={"model"}),
            "fingerprint": self.fingerprint,
            "saved_bytes": self.saved_bytes,
        }


def design_recogniser(settings: Recognition, device: Device) -> Recogniser:
    frontend, model = design_frontend(device.sample_rate_hz), load_model(settings.model)
    return Recogniser(
        model,
        settings,
        frontend,
        Boundaries(MAX_FRAMES),
        design_decoder(model, settings),
        _BUFFER_HOPS,
        _fingerprint(model, settings),
    )


def _fingerprint(model: WordModel, settings: Recognition) -> int:
    method = settings.model_dump(exclude={"model", "after_enhancer"})
    crc = zlib.crc32(json.dumps([model.labels, method]).encode())
    for part in (model.normalised, model.raw, model.tree, model.priors):
        for array in vars(part).values():
            crc = zlib.crc32(array.astype("<f8").tobytes(), crc)
    return crc
