"""Keeps control characters, which an untrained decoder can generate, out of typeset text."""

_SPACES = dict.fromkeys({*range(0x20), 0x7F} - {*map(ord, "\t\n\r")}, " ")


def printable(text: str) -> str:
    """Return the text with a space for each control character, as the labelers read it."""
    return text.translate(_SPACES)
