"""Says what runs each target on this machine, without loading any of it."""

from importlib import metadata

from stapes.targets import Target


def describe_engine(target: Target) -> str:
    """One line for users, such as "compiled by ziglang 0.17.1, run in unicorn 2.1.4"."""
    try:
        compiler = f"ziglang {metadata.version('ziglang')}"
        place = f"in unicorn {metadata.version('unicorn')}" if target.emulated else "on this machine"
    except metadata.PackageNotFoundError as error:
        return f"not available: run `pip install {error.name}`"
    return f"compiled by {compiler}, run {place}"
