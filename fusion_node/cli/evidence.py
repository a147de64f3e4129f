"""`fusion-node evidence`: weights and posteriors in any generalized evidence space."""

import codecs
import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, cast

import typer

from fusion_node.support.errors import InputError

app = typer.Typer()

MAX_LINE = 16_000_000  # characters


@app.command(context_settings={"ignore_unknown_options": True})  # an observation may be a negative number
def evidence(
    space: Annotated[
        Path, typer.Argument(metavar="SPACE", help="A space file, or a shipped one by name, such as coins or robot.")
    ],
    observations: Annotated[
        list[str] | None,
        typer.Argument(metavar="OBSERVATION", help="What was observed, in order. Left out, or -: standard input."),
    ] = None,
    combination: Annotated[
        str, typer.Option(metavar="C", help="How observations add up: same-mapping, per-toss or per-toss-outer.")
    ] = "same-mapping",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
    exact: Annotated[bool, typer.Option("--exact", help="Print fractions, for up to 1,000 observations.")] = False,
    last: Annotated[bool, typer.Option("--last", help="Print only the result for the whole sequence.")] = False,
) -> None:
    """Bound each hypothesis's posterior and weight of evidence, after each observation."""
    for word in (str(space), *(observations or ())):
        if re.match(r"--\w", word):
            raise InputError(f"no such option: {word}\nSee `fusion-node evidence --help`.")

    import numpy as np

    from fusion_node.evidence import Combination, Stream, TooManyError, load_space
    from fusion_node.evidence.lines import Printer, Speller
    from fusion_node.evidence.spacefile import find_space
    from fusion_node.evidence.stream import MAX_EXACT

    generalized, prior = load_space(find_space(space))
    stream = Stream(generalized, prior, cast(Combination, combination), exact=exact)
    given = observations if observations and observations != ["-"] else None
    sys.set_int_max_str_digits(0)
    speller, printer = Speller(generalized.observations), Printer(generalized, as_json=as_json, exact=exact)
    latest: list[str] = []
    for lines in [given] if given else _waiting_lines(generalized.observations):
        names = speller.names(lines)
        if exact and not stream.stays_exact(names):
            raise InputError(
                f"--exact takes up to {MAX_EXACT:,} observations, and fewer where per-toss must list its posteriors; "
                "leave it out for longer sequences"
            )
        try:
            stream.check_ahead(names)
        except TooManyError as error:
            raise InputError(f"{space}: {error}") from None
        try:
            if last:
                stream.extend(names)
            else:
                for batch in stream.trace_arrays(names):
                    print(printer.lines(stream.count, *batch), end="", flush=True)
        except InputError as error:
            raise InputError(f"{space}: observation {stream.count + 1:,}: {error}") from None
        latest = names[-1:] or latest
    if not latest:
        raise InputError("no observations: give them as arguments, or on standard input")
    if last:
        ends = (np.array([list(bounds.values())]) for bounds in (stream.posterior(), stream.weight()))
        print(printer.lines(stream.count, latest, *ends), end="")


def _waiting_lines(known: tuple[str, ...]) -> Iterator[list[str]]:
    """Standard input in batches of the whole lines that have arrived: quick for a file, and prompt for a live pipe."""
    if sys.stdin is None:  # closed
        return
    if sys.stdin.isatty():
        print(f"Type observations ({', '.join(known[:12])}); Ctrl-D ends.", file=sys.stderr)
    assert isinstance(sys.stdin.buffer, io.BufferedReader)
    decoder, rest = codecs.getincrementaldecoder("utf-8-sig")("replace"), ""
    while data := sys.stdin.buffer.read1(1 << 16):
        *lines, rest = (rest + decoder.decode(data)).replace("\r", "\n").split("\n")
        if len(rest) > MAX_LINE:
            raise InputError(f"standard input: a line is longer than the limit of {MAX_LINE:,} characters")
        yield lines
    yield [rest + decoder.decode(b"", final=True)]
