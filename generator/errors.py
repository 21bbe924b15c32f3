"""The errors that users are meant to read."""


class StapesError(Exception):
    """A check failed, or generated code did not compile or run. Exit status 1."""


class InputError(StapesError):
    """A spec, a file or an argument is wrong. The message names it. Exit status 2."""
