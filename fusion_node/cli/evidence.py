"""`fusion-node evidence`: weights and posteriors in any generalized evidence space."""

import codecs
import io
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

if TYPE_CHECKING:
    from fusion_node.evidence import Step
    from fusion_node.evidence.stream import Bounds

app = typer.Typer()

MAX_LINE = 16_000_000  # characters


@app.command()
def evidence(
    space: Annotated[Path, typer.Argument(help="A space file, or a shipped one by name, such as coins or robot.")],
    observations: Annotated[
        list[str] | None, typer.Argument(help="What was observed, in order. Left out, or -: standard input.")
    ] = None,
    combination: Annotated[str, typer.Option(help="same-mapping, per-toss or per-toss-outer.")] = "same-mapping",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Print fractions, for up to 1,000 observations.")] = False,
    last: Annotated[bool, typer.Option("--last", help="Print only the result for the whole sequence.")] = False,
) -> None:
    """Bound each hypothesis's posterior and weight of evidence, after each observation."""
    from fusion_node.errors import InputError
    from fusion_node.evidence import Combination, Step, Stream, TooManyError, load_space
    from fusion_node.evidence.spacefile import find_space
    from fusion_node.evidence.stream import MAX_EXACT

    generalized, prior = load_space(find_space(space))
    stream = Stream(generalized, prior, cast(Combination, combination), exact=exact)
    given = observations if observations and observations != ["-"] else None
    if given is None and sys.stdin.isatty():
        print(f"Type observations ({', '.join(generalized.observations[:12])}); Ctrl-D ends.", file=sys.stderr)
    sys.set_int_max_str_digits(0)
    show, speller, latest = _json_line if as_json else _text_line, _Speller(generalized.observations), ""
    for lines in [given] if given else _waiting_lines():
        names = speller.names(lines)
        if exact and stream.count + len(names) > MAX_EXACT:
            raise InputError(f"--exact takes up to {MAX_EXACT:,} observations; leave it out for longer sequences")
        if given:
            stream.check_ahead(names)
        try:
            if last:
                stream.extend(names)
            else:
                sys.stdout.writelines(map(show, range(stream.count + 1, sys.maxsize), stream.trace(names)))
                sys.stdout.flush()
        except InputError as error:
            # An observation that is unknown or impossible is not counted; one that passes the size limit is.
            place = stream.count + (not isinstance(error, TooManyError))
            raise InputError(f"{space}: observation {place:,}: {error}") from None
        latest = names[-1] if names else latest
    if not stream.count:
        raise InputError("no observations: give them as arguments, or on standard input")
    if last:
        sys.stdout.write(show(stream.count, Step(latest, stream.posterior(), stream.weight())))


class _Speller:
    """Finds the observations in typed text: split at spaces, commas and semicolons, in any case that is unambiguous."""

    def __init__(self, known: tuple[str, ...]) -> None:
        self._known = set(known)
        self._folded: dict[str, str | None] = {}
        for name in known:
            self._folded[name.casefold()] = None if name.casefold() in self._folded else name

    def names(self, lines: Iterable[str]) -> list[str]:
        names: list[str] = []
        for line in lines:
            for cell in [line] if self._find(line) else re.split(r"[,;\t]", line):
                whole = self._find(cell)
                names += [whole] if whole else [self._find(word) or word for word in cell.split()]
        return names

    def _find(self, text: str) -> str | None:
        text = text if text in self._known else text.strip().strip('"')
        return text if text in self._known else self._folded.get(text.casefold())


def _waiting_lines() -> Iterator[list[str]]:
    """Standard input in batches of the whole lines that have arrived: quick for a file, and prompt for a live pipe."""
    from fusion_node.errors import InputError

    assert isinstance(sys.stdin.buffer, io.BufferedReader)
    decoder, rest = codecs.getincrementaldecoder("utf-8-sig")("replace"), ""
    while data := sys.stdin.buffer.read1(1 << 16):
        *lines, rest = (rest + decoder.decode(data)).replace("\r", "\n").split("\n")
        if len(rest) > MAX_LINE:
            raise InputError(f"standard input: a line is longer than the limit of {MAX_LINE:,} characters")
        yield lines
    yield [rest + decoder.decode(b"", final=True)]


def _json_line(count: int, step: "Step") -> str:
    import msgspec

    line = {"n": count, "observation": step.observation, "posterior": step.posterior, "weight": step.weight}
    return msgspec.json.encode(line, enc_hook=str).decode() + "\n"


def _text_line(count: int, step: "Step") -> str:
    def shown(bounds: "Bounds") -> str:
        return ", ".join(f"{name} {interval}" for name, interval in bounds.items())

    return f"{count} {step.observation}: posterior {shown(step.posterior)}; weight {shown(step.weight)}\n"
