"""Results in words, for the terminal and the report."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stapes.generator.design.chain import Design

    from .report import Report


def design_lines(design: Design) -> Iterator[str]:
    yield f"Stages: {', '.join(design.parts)}; delay {design.delay_ms:.1f} ms, one block included"
    if not (wearer := design.wearer):
        return
    fit, bound = wearer.fit, wearer.certificate.bound
    ear = wearer.prescription.audiogram
    whose = "".join(
        f", {part}" for part in ([ear.listener, ear.ear and f"{ear.ear} ear"] if ear else []) if part
    )
    limit = f"limit {design.device.max_output_db_spl:g} dB SPL"
    yield f"Fit: {fit.error_db:.2f} dB RMS from {wearer.prescription.rule}{whose}; {limit}"
    if bound.parts:
        gain_db = bound.flat_gain_db()
        yield f"Stable flat gain of the samples: {gain_db:.1f} dB, less a margin of {bound.margin_db:g} dB"
    yield from (f"  {shortfall}" for shortfall in fit.shortfalls)
    if bound.parts and (excess_db := -wearer.certificate.margin_against(bound.no_path)) >= 0:
        yield (
            f"Not proved stable with no path (a blocked microphone, a test coupler): the loop's gain is then "
            f"{excess_db:+.1f} dB. The default feedback.uncertainty covers that."
        )


def report_lines(report: Report) -> Iterator[str]:
    result = report.verification
    yield from design_lines(result.design)
    yield from (
        f"{'ok  ' if check.passed else 'FAIL'}  {check.name}: {check.detail}" for check in result.checks
    )
    yield from (f"--    {name}: not measured" for name in result.unmeasured)
    for target, costs in result.costs.items():
        if costs:
            yield (
                f"{target}: {costs.instructions_per_second / 1e6:.2f} M instructions/s, about "
                f"{costs.cycles_per_second / 1e6:.2f} M cycles/s, {costs.flash_bytes:,} B flash, "
                f"{costs.ram_bytes:,} B RAM"
            )
    yield f"{'PASSED' if report.passed else 'FAILED'}. Report: {report.html}"
