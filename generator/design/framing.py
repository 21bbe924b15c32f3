"""When the band engine works: once a hop, in slices spread over the hop's steps.

A step divides both the block and the hop. The first step of a hop ends the frame that is analysed, and the
last step is the first to be filtered with the result.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

HOP_MS = 4
_HOP_TOLERANCE = 0.13


@dataclass(frozen=True)
class Framing:
    sample_rate_hz: int
    step: int
    hop: int

    @property
    def steps(self) -> int:
        return self.hop // self.step

    @property
    def hop_ms(self) -> float:
        return 1000 * self.hop / self.sample_rate_hz

    @property
    def lateness(self) -> int:
        """Samples from the end of a frame to the first output that its gains shape."""
        return self.hop - 2 * self.step


@dataclass(frozen=True)
class Task:
    """The C function `<prefix>_<stage>_<name>`. Unless its size is 1, it takes `first` and `count`."""

    stage: str
    name: str
    size: int
    grain: int  # `first` and `count` are multiples of this, but for the end
    cost: float  # about this many Cortex-M4 cycles for each of its `size` units


@dataclass(frozen=True)
class Slice:
    task: Task
    first: int
    count: int


def design_framing(sample_rate_hz: int, block: int) -> Framing:
    """The longest step that gives nearly the nominal hop."""
    nominal = HOP_MS * sample_rate_hz / 1000
    steps = [step for step in range(1, block + 1) if block % step == 0]
    step = max(s for s in steps if abs(s * round(nominal / s) / nominal - 1) <= _HOP_TOLERANCE)
    return Framing(sample_rate_hz, step, step * round(nominal / step))


def schedule(tasks: Sequence[Task], steps: int) -> dict[int, list[Slice]]:
    """Share the tasks out evenly, in order. The first runs in the first step, and the last in the last."""
    grains = [Slice(t, at, min(t.grain, t.size - at)) for t in tasks for at in range(0, t.size, t.grain)]
    total, done, places = sum(task.size * task.cost for task in tasks), 0.0, []
    for grain in grains:
        cost = grain.count * grain.task.cost
        places.append(int((done + cost / 2) / total * steps))
        done += cost
    places[0], places[-1] = 0, steps - 1
    plan: dict[int, list[Slice]] = {}
    for (step, task), group in groupby(zip(places, grains, strict=True), lambda x: (x[0], x[1].task)):
        joined = [grain for _, grain in group]
        plan.setdefault(step, []).append(Slice(task, joined[0].first, sum(grain.count for grain in joined)))
    return plan
