"""The recogniser in floating point."""

from stapes.generator.arrays import Floats, Samples

from ..listener_model import ListenerModel
from .boundaries import ReferenceBoundaries
from .chain import ReferenceModel
from .decoder import ReferenceDecoder
from .frontend import ReferenceFrontend


class ReferenceListener(ListenerModel):
    def _create_parts(self) -> None:
        self.chain = ReferenceModel(self.design)
        self.frontend = ReferenceFrontend(self.recogniser.frontend)
        self.boundaries = ReferenceBoundaries(self.recogniser.boundaries)
        self.decoder = ReferenceDecoder(self.recogniser.decoder)

    def _tap(self, sound: Samples) -> Floats:
        """In open loop the canceller leaves the sound itself."""
        return self.chain.process(sound) if self.design.listens_to_output else sound.astype(float)
