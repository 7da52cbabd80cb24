"""The one exception that bad input raises."""


class InputError(ValueError):
    """A file or argument cannot be used. The message names it, the cause and what to do."""
