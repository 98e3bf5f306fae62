"""The errors that the command line turns into a message and an exit status."""


class InputError(ValueError):
    """A file, flag or setting is wrong. The message names the place and the remedy."""


class RunError(RuntimeError):
    """The inputs were fine, but the run could not finish."""
