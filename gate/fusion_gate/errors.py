"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_LISTED = 40


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause, and the fix where there is one."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is no known `what`, and offer the nearest one, or else all of them."""
    choices = list(known)
    spellings = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(name.lower(), spellings, n=1):
        return f"unknown {what} {name!r}; did you mean {spellings[nearest[0]]!r}?"
    listed = ", ".join(choices[:MOST_LISTED]) + f" and {len(choices) - MOST_LISTED} more" * (len(choices) > MOST_LISTED)
    return f"unknown {what} {name!r}; " + (f"choose from {listed}" if choices else "there are none")
