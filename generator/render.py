"""The one Jinja environment for C and build files."""

from functools import cache

import jinja2


@cache
def _environment() -> jinja2.Environment:
    loaders = {name: jinja2.PackageLoader(f"stapes.{name}", ".") for name in ("templates", "targets")}
    return jinja2.Environment(
        loader=jinja2.PrefixLoader(loaders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def render(template: str, **values: object) -> str:
    """Render a template named from the project's root, such as `templates/limiter.c.j2`."""
    return _environment().get_template(template).render(values)
