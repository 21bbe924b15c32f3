"""Volume, trim, and the fitting that waits to take over."""

from stapes.generator.arrays import Floats, Ints
from stapes.generator.design.controls import Controls
from stapes.generator.fitting import fitting_words

from ..events import Control, Refit, Volume


class ReferenceControls:
    def __init__(self, design: Controls) -> None:
        self._places = design.places
        self.volume = self.input_trim = self.output_trim = 1.0
        self.waiting: dict[str, Ints] | None = None  # a fitting, by its fields' names

    @property
    def ceiling(self) -> float:
        return 0 if self.waiting else self.volume

    def control(self, event: Control) -> None:
        """For events that the firmware accepts."""
        if isinstance(event, Refit):
            self.waiting = {name: fitting_words(event.fitting)[place] for name, place in self._places.items()}
        elif isinstance(event, Volume):
            self.volume = 10 ** (event.gain_db10 / 200)
        else:
            self.input_trim, self.output_trim = (
                10 ** (event.input_db10 / 200),
                10 ** (event.output_db10 / 200),
            )

    def process(self, heard: Floats) -> Floats:
        return self.input_trim * heard
