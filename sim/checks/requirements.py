"""The spec's [require] table against what was designed and measured."""

from collections.abc import Mapping

from stapes.generator.design.chain import Design
from stapes.generator.spec import Require

from ..engines.firmware import Costs
from . import Check


def requirement_checks(
    require: Require, design: Design, costs: Mapping[str, Costs | None], state_bytes: Mapping[str, int]
) -> tuple[list[Check], list[str]]:
    """The checks, and the requirements that could not be measured."""
    designed = {
        "delay_ms": design.delay_ms,
        "fit_error_db": design.wearer.fit.error_db if design.wearer else None,
    }
    checks, unmeasured = [], []
    for key, most in require.model_dump(exclude_none=True).items():
        values = (
            {key: designed[key]}
            if key in designed
            else {f"{key} on {target}": getattr(cost, key, None) for target, cost in costs.items()}
        )
        if key == "ram_bytes":  # with no core to measure the stack on, the state alone may be too large
            values |= {
                f"{key} on {t}": size for t, size in state_bytes.items() if not costs[t] and size > most
            }
        for name, value in values.items():
            if value is None:
                unmeasured.append(f"require.{name}")
            else:
                checks.append(
                    Check(f"require.{name}", value <= most, f"{_number(value)}; at most {_number(most)}")
                )
    return checks, unmeasured


def _number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")
