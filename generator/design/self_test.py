"""The self-test: noise that swells and fades through every level, and a checksum of what comes of it."""

from dataclasses import dataclass

from ..spec import Device, Recognition


@dataclass(frozen=True)
class SelfTest:
    segment_blocks: int
    rounds: int  # of all the segments; a recogniser hears each round as a word
    checksum: int = 0  # which only the simulator can fill in

    multiplier, increment = 1664525, 1013904223  # of a linear congruential generator
    # Each segment is full-scale noise, shifted down by so much.
    shifts = (10, 9, 7, 15, 12, 5, 2, 0, 8, 11, 4, 9)


def design_self_test(device: Device, recognition: Recognition | None) -> SelfTest:
    lessons = recognition.block_words if recognition and recognition.adaptation != "none" else 0
    return SelfTest(max(round(0.05 * device.sample_rate_hz / device.block_samples), 1), lessons + 1)
