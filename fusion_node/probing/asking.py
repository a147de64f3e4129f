"""Talking to the user on stderr, so that the settings can be redirected to a file."""

import sys
from collections.abc import Sequence

import typer

from fusion_node.support.errors import InputError


def note(text: str) -> None:
    typer.echo(text, err=True)


def can_ask() -> bool:
    return sys.stdin.isatty()


def choose(question: str, choices: Sequence[str], how: str) -> str:
    """There is no default answer: Enter alone asks again."""
    if not can_ask():
        raise InputError(f"{question} The bytes cannot tell. Run again with {how}, one of: {', '.join(choices)}")
    by_lower = {choice.lower(): choice for choice in choices}
    while True:
        answer = prompt(f"{question} [{', '.join(choices)}]").lower()
        if answer in by_lower:
            return by_lower[answer]


def prompt(question: str) -> str:
    typer.echo(f"{question}: ", nl=False, err=True)
    if not (answer := sys.stdin.readline()):
        raise typer.Abort
    return answer.strip()
