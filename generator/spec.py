"""The spec: what `stapes.toml` may say, with its defaults and limits."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from stapes.targets import all_targets

FORMAT = 1  # rises when a key changes its meaning

# The public header is named after the device, and must not hide one that C code includes.
_C_HEADERS = (
    "alloca assert complex ctype endian errno features fenv float inttypes limits locale math memory setjmp "
    "signal stdarg stdbool stddef stdint stdio stdlib string strings time unistd wchar"
)


def _prefix(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name[0].isalpha() and len(name) <= 24):
        raise ValueError(
            "must be a letter, then at most 23 letters, digits or underscores: it prefixes C names"
        )
    if name.lower() == "block":
        raise ValueError("would make names that the C uses itself")
    if name.lower() in _C_HEADERS.split():
        raise ValueError(f"would hide the C header <{name.lower()}.h>")
    return name


def _target(name: str) -> str:
    if name.lower() not in all_targets():
        raise ValueError(f"must be one of {', '.join(all_targets())}")
    return name.lower()


def _file(name: Any, info: ValidationInfo) -> Path:
    if not isinstance(name, str | Path):
        raise ValueError("must be a file name in quotes")
    path = Path((info.context or {}).get("folder", ""), name)
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _uncertainty(value: Any, info: ValidationInfo) -> float | Path:
    if isinstance(value, str | Path):
        return _file(value, info)
    if type(value) not in (int, float) or not 0 <= value <= 10:
        raise ValueError("must be a number from 0 to 10, or the file of a curve")
    return float(value)


_any_case = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
File = Annotated[Path, BeforeValidator(_file)]
Level = Annotated[float, Field(ge=60, le=150)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Device(Section):
    name: Annotated[str, AfterValidator(_prefix)] = "aid"
    target: Annotated[str, AfterValidator(_target)] = "cortex-m4"
    sample_rate_hz: int = Field(default=16000, ge=8000, le=48000)
    block_samples: int = Field(default=16, ge=1, le=256)
    input_full_scale_db_spl: Level | None = None
    output_full_scale_db_spl: Level | None = None
    max_output_db_spl: Level = 105
    self_test: bool = False
    optimize: Annotated[Literal["speed", "size"], _any_case] = "speed"

    @property
    def compact(self) -> bool:
        return self.optimize == "size"

    @property
    def compiler_flag(self) -> str:
        return "-Os" if self.compact else "-O2"

    @property
    def full_scale_db_spl(self) -> float:
        """Of the input. A device with no calibration is tested as if it had a usual one."""
        return self.input_full_scale_db_spl or 100


class Fitting(Section):
    audiogram: File | None = None
    listener: Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v)] | None = None
    ear: Annotated[Literal["left", "right"], _any_case] | None = None
    rule: Annotated[Literal["nal-rp", "nal-r"], _any_case] = "nal-rp"
    gains: File | None = None
    taps: int = Field(default=32, ge=1, le=256)

    @model_validator(mode="after")
    def _one_prescription(self) -> Self:
        if not self.audiogram and not self.gains:
            raise ValueError("needs `audiogram` or `gains`")
        if self.gains and "rule" in self.model_fields_set:
            raise ValueError("has both `rule` and `gains`; keep the one that prescribes")
        return self


class Responses(Section):
    microphone: File | None = None
    receiver: File | None = None
    vent: File | None = None


class PathFile(Section):
    file: File
    variable: str | None = None
    columns: Annotated[list[int | str], Field(min_length=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        return value if isinstance(value, dict) else {"file": value}


class Feedback(Section):
    paths: list[PathFile]
    sample_rate_hz: Annotated[int, Field(ge=4000, le=384000)] | None = None
    delay_samples: Annotated[int, Field(ge=0, le=2048)] | None = None
    taps: int = Field(default=48, ge=0, le=256)
    margin_db: float = Field(default=3, gt=0, le=40)
    uncertainty: Annotated[float | Path, BeforeValidator(_uncertainty)] = 0.75
    adaptive: bool = True
    extra_gain_db: float = Field(default=0, ge=0, le=40)
    probe: bool = False
    probe_db_spl: float = Field(default=65, ge=40, le=85)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.paths and self.taps and self.delay_samples is None:
            raise ValueError(
                "needs `delay_samples`, the delay of buffers and converters (0 if the paths include it)"
            )
        if self.extra_gain_db and not (self.adaptive and self.taps):
            raise ValueError("has `extra_gain_db`, which only an adaptive canceller can keep stable")
        return self


class Compression(Section):
    ratio: float = Field(default=2, ge=1, le=20)
    knee_db_spl: float = Field(default=50, ge=20, le=100)
    attack_ms: float = Field(default=5, gt=0, le=1000)
    release_ms: float = Field(default=50, gt=0, le=5000)


class Enhancement(Section):
    method: Annotated[Literal["learned", "tracker", "ecss"], _any_case] | None = None  # the best that serves
    max_attenuation_db: float = Field(default=15, ge=0, le=60)
    weights: File | None = None

    @model_validator(mode="after")
    def _weights_are_used(self) -> Self:
        if self.weights and self.method not in (None, "learned"):
            raise ValueError('has `weights`, which only method = "learned" uses')
        return self


_QUASI_BAYES_KEYS = ("prior", "selection", "forgetting")


class Recognition(Section):
    model: File
    adaptation: Annotated[Literal["regression", "quasi-bayes", "none"], _any_case] = "regression"
    block_words: int = Field(default=5, ge=1, le=100)
    prior: Annotated[Literal["static", "non-informative", "adaptive"], _any_case] = "static"
    selection: Annotated[
        Literal["bottom-up", "confidence", "description-length", "two-pass", "multi-pass"], _any_case
    ] = "bottom-up"
    forgetting: float = Field(default=1, ge=0.5, le=1)
    after_enhancer: bool = True

    @model_validator(mode="before")
    @classmethod
    def _implied_method(cls, keys: Any) -> Any:
        implied = isinstance(keys, dict) and any(key in keys for key in _QUASI_BAYES_KEYS)
        return {"adaptation": "quasi-bayes"} | keys if implied else keys

    @model_validator(mode="after")
    def _no_idle_keys(self) -> Self:
        used = {
            "quasi-bayes": ("block_words", *_QUASI_BAYES_KEYS),
            "regression": ("block_words",),
            "none": (),
        }
        for key in used["quasi-bayes"]:
            if key in self.model_fields_set and key not in used[self.adaptation]:
                raise ValueError(f'has `{key}`, which `adaptation = "{self.adaptation}"` does not use')
        return self


class Require(Section):
    delay_ms: Positive | None = None
    fit_error_db: Positive | None = None
    ram_bytes: Positive | None = None
    flash_bytes: Positive | None = None
    cycles_per_second: Positive | None = None


class Spec(Section):
    format: int = Field(default=1, ge=1)
    device: Device = Device()
    fitting: Fitting | None = None
    responses: Responses = Responses()
    feedback: Feedback | None = None
    compression: Compression | None = None
    enhancement: Enhancement | None = None
    recognition: Recognition | None = None
    require: Require = Require()
    _file: Path = PrivateAttr(Path("stapes.toml"))

    @property
    def file(self) -> Path:
        """Where the spec was read from."""
        return self._file

    @model_validator(mode="before")
    @classmethod
    def _known_format(cls, keys: Any) -> Any:
        """Comes first: a newer spec's other keys may be unknown here, or mean something else."""
        if isinstance(keys, dict) and isinstance(found := keys.get("format"), int) and found > FORMAT:
            raise ValueError(
                f"format: is {found}, and this Stapes reads up to {FORMAT}; install a newer Stapes"
            )
        return keys

    @model_validator(mode="after")
    def _complete(self, info: ValidationInfo) -> Self:
        self._file = (info.context or {}).get("file", self._file)
        if not self.fitting:
            given = {
                "compression": self.compression,
                "feedback": self.feedback and (self.feedback.paths or self.feedback.probe),
                "responses": self.responses.model_fields_set,
            }
            if section := next((name for name in given if given[name]), None):
                raise ValueError(f"[{section}] needs [fitting]")
            if not self.enhancement and not self.recognition:
                raise ValueError("there is no stage to build: add [fitting], [enhancement] or [recognition]")
            return self
        if not self.feedback:
            raise ValueError("[fitting] needs [feedback]; `paths = []` says that there is no acoustic path")
        if self.enhancement and self.enhancement.method == "ecss" and self.feedback.paths:
            raise ValueError(
                "enhancement.method: the gain of ecss has no bound, so it cannot be in a feedback loop"
            )
        for key in ("input_full_scale_db_spl", "output_full_scale_db_spl"):
            if getattr(self.device, key) is None:
                raise ValueError(f"device.{key}: is required with [fitting]")
        return self
