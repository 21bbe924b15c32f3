"""From a spec to a design."""

from dataclasses import replace

from ..errors import InputError
from ..spec import Enhancement, Spec
from ..spec_file import blame
from .aid import design_aid
from .analysis import design_analysis
from .bands import design_bands
from .chain import Design, Stages
from .ecss import design_ecss
from .framing import design_framing
from .learned import design_learned, unserved
from .self_test import design_self_test
from .tracker import design_tracker


def design(spec: Spec) -> Design:
    """Design every stage that the spec asks for."""
    with blame(spec, "enhancement"):
        method, notes = _method(spec)
        stages = _enhancer_and_bands(spec, method)
    chain = design_aid(spec, stages) if spec.fitting else Design(spec.device, stages)
    chain = replace(chain, notes=chain.notes + notes)
    if spec.device.self_test:
        chain = replace(chain, self_test=design_self_test(spec.device, spec.recognition))
    if not spec.recognition:
        return chain
    from .recogniser import design_recogniser

    with blame(spec, "recognition"):
        recogniser = design_recogniser(spec.recognition, spec.device)
    after = spec.recognition.after_enhancer and bool(spec.enhancement) and not spec.fitting
    return replace(chain, recogniser=recogniser, listens_to_output=after)


def _method(spec: Spec) -> tuple[str | None, tuple[str, ...]]:
    """The enhancer, and a note if it is not the best."""
    if not (asked := spec.enhancement) or asked.method not in (None, "learned"):
        return asked.method if asked else None, ()
    if not (reason := unserved(spec.device)):
        return "learned", ()
    if asked.method or asked.weights:
        raise InputError(f'{reason}; change that, or use method = "tracker"')
    return "tracker", (f"The enhancer is `tracker`, because {reason}.",)


def _enhancer_and_bands(spec: Spec, method: str | None) -> Stages:
    """The stages that do not depend on the wearer."""
    rate, block = spec.device.sample_rate_hz, spec.device.block_samples
    enhancement = spec.enhancement or Enhancement()
    depth_db, narrow = enhancement.max_attenuation_db, method in ("tracker", "learned")
    ecss = design_ecss(depth_db, rate, block) if method == "ecss" else None
    if not narrow and not spec.compression:
        return Stages(ecss=ecss)
    analysis = design_analysis(design_framing(rate, block), narrow, bool(spec.compression))
    tracker = design_tracker(depth_db, analysis) if method == "tracker" else None
    learned = design_learned(depth_db, enhancement.weights) if method == "learned" else None
    rule = tracker or learned
    least_gain = rule.floor if rule and not spec.compression else 0
    # The floor's own rounding may leave a gain one step below it.
    bands = design_bands(analysis, block, max(least_gain - 2**-14, 0), wide=bool(spec.fitting))
    return Stages(ecss=ecss, analysis=analysis, tracker=tracker, learned=learned, bands=bands)
