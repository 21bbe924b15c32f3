"""From a spec to a design."""

from dataclasses import replace

from ..spec import Spec
from ..spec_file import blame
from .aid import design_aid
from .analysis import design_analysis
from .bands import design_bands
from .chain import Design, Stages
from .ecss import design_ecss
from .framing import design_framing
from .self_test import design_self_test
from .tracker import design_tracker


def design(spec: Spec) -> Design:
    """Design every stage that the spec asks for."""
    stages = _enhancer_and_bands(spec)
    chain = design_aid(spec, stages) if spec.fitting else Design(spec.device, stages)
    if spec.device.self_test:
        chain = replace(
            chain, self_test=design_self_test(spec.device.sample_rate_hz, spec.device.block_samples)
        )
    if not spec.recognition:
        return chain
    from .recogniser import design_recogniser

    with blame(spec, "recognition"):
        recogniser = design_recogniser(spec.recognition, spec.device)
    after = spec.recognition.after_enhancer and bool(spec.enhancement) and not spec.fitting
    return replace(chain, recogniser=recogniser, listens_to_output=after)


def _enhancer_and_bands(spec: Spec) -> Stages:
    """The stages that do not depend on the wearer."""
    rate, block = spec.device.sample_rate_hz, spec.device.block_samples
    method, depth_db = (
        (spec.enhancement.method, spec.enhancement.max_attenuation_db) if spec.enhancement else ("", 0)
    )
    ecss = design_ecss(depth_db, rate, block) if method == "ecss" else None
    if method != "tracker" and not spec.compression:
        return Stages(ecss=ecss)
    analysis = design_analysis(design_framing(rate, block), method == "tracker", bool(spec.compression))
    tracker = design_tracker(depth_db, analysis) if method == "tracker" else None
    least_gain = tracker.floor if tracker and not spec.compression else 0
    # The floor's own rounding may leave a gain one step below it.
    bands = design_bands(analysis, block, max(least_gain - 2**-14, 0), wide=bool(spec.fitting))
    return Stages(ecss=ecss, analysis=analysis, tracker=tracker, bands=bands)
