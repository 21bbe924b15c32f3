"""Runs every trial through the model, the reference and each build of the C, and gathers the verdicts."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from stapes.generator.design.chain import Design
from stapes.generator.emit import block_functions, manifest_stages
from stapes.generator.errors import InputError, StapesError
from stapes.generator.spec import Require
from stapes.targets import all_targets

from .checks import Check
from .checks.accuracy import Agreement, Comparison
from .checks.exactness import check_extras, replay, replay_event
from .checks.requirements import requirement_checks
from .checks.safety import RingOut, certificate_check, howl_check, limit_check, ring_out
from .engines.firmware import Costs, Firmware, start_firmware
from .fixed.chain import FixedModel
from .trials import Trial, howl_trials, open_trials, speech


@dataclass
class Build:
    """One compilation of one target's firmware."""

    target: str
    sanitized: bool  # for the host, under UBSan
    firmware: Firmware | None = None
    fault: str = ""
    samples: int = 0
    state_bytes: int = 0
    costs: Costs | None = None

    @contextmanager
    def noting_fault(self, during: str) -> Iterator[None]:
        """The first fault ends this build's part in the verification, and no other's."""
        try:
            yield
        except InputError:
            raise
        except StapesError as error:
            self.firmware, self.fault = None, f"{during}: {error}"

    def check(self) -> Check:
        name = f"C equals the model: {self.target}" + (" on the host, under UBSan" if self.sanitized else "")
        return Check(name, not self.fault, self.fault or f"all {self.samples:,} samples, at every stage")


@dataclass
class Verification:
    design: Design
    builds: list[Build]
    checks: list[Check] = field(default_factory=list)
    agreements: list[Agreement] = field(default_factory=list)
    ring_outs: list[RingOut] = field(default_factory=list)
    saturations: dict[str, int] = field(default_factory=dict)  # by trial
    peak: int = 0
    unmeasured: list[str] = field(default_factory=list)  # requirements
    recognition: Any = None

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def costs(self) -> dict[str, Costs | None]:
        """By target; None where it has no core to count on, or failed."""
        return {build.target: build.costs for build in self.builds if not build.sanitized}

    def bit_exact(self, target: str) -> bool:
        if self.recognition and target in self.recognition.faulty:
            return False
        return not any(build.fault for build in self.builds if build.target == target)


def verify_firmware(
    design: Design,
    folders: Mapping[str, Path],
    require: Require,
    extra_trials: Iterable[Trial] = (),
    compiler: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
    words: Path | None = None,
) -> Verification:
    """Check the firmware folder of each target against the design."""
    result = Verification(design, [Build(name, sanitized) for name in folders for sanitized in (False, True)])
    probes, targets = FixedModel(design).probes, all_targets()
    with ExitStack() as running:
        for build in result.builds:
            core, tool = (targets["portable"], None) if build.sanitized else (targets[build.target], compiler)
            progress(f"Compiling for {core.name if core.emulated else 'the host'} (slow the first time)")
            with build.noting_fault("compiling"):
                _check_manifest(folders[build.target], design)
                started = start_firmware(folders[build.target], design, probes, core, tool, build.sanitized)
                build.firmware = running.enter_context(started)
        for trial in [*open_trials(design), *howl_trials(design), *extra_trials]:
            progress(f"Running {trial.name}")
            _run(trial, result)
        for build, firmware in _running(result):
            with build.noting_fault("after the trials"):
                check_extras(firmware, design)
        progress("Counting instructions")
        _count(result)
    if design.recogniser:
        from .checks.recognition import verify_recognition

        result.recognition = verify_recognition(design, folders, words, compiler, progress)
        _add_recognition_costs(result)
    _judge(result, require)
    return result


def _add_recognition_costs(result: Verification) -> None:
    """The audio interrupt can come at the recogniser's deepest, so their stacks add too."""
    recogniser = result.design.recogniser
    assert recogniser
    for build in result.builds:
        if (audio := build.costs) and (words := result.recognition.costs.get(build.target)):
            cycles_per_second = audio.cycles_per_second + words.cycles_per_second
            # A word is decoded in one poll, which must end before the buffer of 10 ms hops is full.
            polling_hz = audio.cycles_per_second + words.worst_poll_cycles * 100 // recogniser.buffer_hops
            build.costs = replace(
                audio,
                instructions_per_second=audio.instructions_per_second + words.instructions_per_second,
                cycles_per_second=cycles_per_second,
                lowest_clock_hz=max(audio.lowest_clock_hz, cycles_per_second, polling_hz),
                stage_cycles_per_second=audio.stage_cycles_per_second
                | {"recogniser": words.cycles_per_second},
                stack_bytes=audio.stack_bytes + words.stack_bytes,
            )


def _check_manifest(folder: Path, design: Design) -> None:
    try:
        stages = json.loads((folder / "manifest.json").read_bytes())["stages"]
    except (OSError, ValueError, KeyError, TypeError):
        stages = None
    if stages != manifest_stages(design):
        raise StapesError("manifest.json does not describe this spec's design")


def _running(result: Verification) -> list[tuple[Build, Firmware]]:
    return [(build, build.firmware) for build in result.builds if build.firmware]


def _run(trial: Trial, result: Verification) -> None:
    design = result.design
    model = FixedModel(design, trial.path)
    comparison = Comparison(design, model.probes)
    for build, firmware in _running(result):
        with build.noting_fault(trial.name):
            build.state_bytes = firmware.reset()
    for sound in trial.chunks:
        if not isinstance(sound, np.ndarray):
            status = model.control(sound)
            for build, firmware in _running(result):
                with build.noting_fault(trial.name):
                    replay_event(firmware, sound, status)
            continue
        passage = model.process(sound, traced=True)
        with ThreadPoolExecutor() as pool:  # the C runs while Python works out the reference
            replays = [(b, pool.submit(replay, c, passage, model.probes)) for b, c in _running(result)]
            if trial.compared:
                comparison.see(passage)
        for build, replayed in replays:
            with build.noting_fault(trial.name):
                replayed.result()
                build.samples += len(sound)
        last = sound, passage.out
        result.peak = max(result.peak, int(np.abs(passage.out.astype(int)).max()))
    if trial.ends_quiet:
        result.ring_outs.append(ring_out(design, trial, last[1], FixedModel(design).process(last[0]).out))
    result.agreements += comparison.agreements(trial.name)
    result.saturations[trial.name] = model.saturations


def _count(result: Verification) -> None:
    model = FixedModel(result.design)
    typical, loud = (model.process(speech(result.design, *case)).heard for case in [(2, 65), (0.5, 100)])
    for build in result.builds:
        if build.firmware and not build.sanitized and all_targets()[build.target].emulated:
            with build.noting_fault("counting"):
                build.costs = build.firmware.costs(typical, loud, block_functions(result.design))


def _judge(result: Verification, require: Require) -> None:
    design, checks = result.design, result.checks
    if design.wearer and design.stages.limiter:
        checks += [
            certificate_check(design.wearer, bool(design.stages.shadow)),
            howl_check(design, result.ring_outs),
        ]
        checks.append(limit_check(design.stages.limiter.limit, result.peak))
    checks += [build.check() for build in result.builds]
    for stage in dict.fromkeys(agreement.stage for agreement in result.agreements):
        agreements = [agreement for agreement in result.agreements if agreement.stage == stage]
        checks.append(min(agreements, key=lambda a: a.snr_db - a.required_db).check())
    checks += result.recognition.checks if result.recognition else []
    state_bytes = {build.target: build.state_bytes for build in result.builds}
    required, result.unmeasured = requirement_checks(require, design, result.costs, state_bytes)
    checks += required
