"""Stapes: from an audiogram to howl-proof hearing-aid firmware, verified bit for bit.

Each command of the command line is the function of the same name here.
"""

from stapes.generator.errors import InputError, StapesError

from .api import (
    build,
    design,
    fit,
    list_targets,
    measure,
    new,
    process,
    recognize,
    run,
    sweep,
    train,
    train_enhancer,
    verify,
)

__all__ = [
    "InputError",
    "StapesError",
    "build",
    "design",
    "fit",
    "list_targets",
    "measure",
    "new",
    "process",
    "recognize",
    "run",
    "sweep",
    "train",
    "train_enhancer",
    "verify",
]
