"""The error that users can mend."""


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the place and the cure."""
