"""`fusion-node belief decide` and `belief explore`: from a classifier's score to yes, no or don't know."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fusion_node.belief import Classifier, YesNo

app = typer.Typer(
    help="Belief functions: decide from a classifier's score, or learn from a table.", no_args_is_help=True
)

Ppv = Annotated[str | None, typer.Option(metavar="CHANCE", help="The share of the classifier's yeses that are right.")]
Npv = Annotated[str | None, typer.Option(metavar="CHANCE", help="The share of its noes that are right.")]
Tp = Annotated[int | None, typer.Option(metavar="N", help="True positives. Four counts stand in for --ppv and --npv.")]
Fp = Annotated[int | None, typer.Option(metavar="N", help="False positives.")]
Tn = Annotated[int | None, typer.Option(metavar="N", help="True negatives.")]
Fn = Annotated[int | None, typer.Option(metavar="N", help="False negatives.")]


@app.command()
def decide(
    scores: Annotated[
        list[str] | None, typer.Argument(metavar="SCORE", help="Scores from 0 to 1: each a probability of yes.")
    ] = None,
    ppv: Ppv = None,
    npv: Npv = None,
    tp: Tp = None,
    fp: Fp = None,
    tn: Tn = None,
    fn: Fn = None,
    masses: Annotated[
        tuple[str, str] | None, typer.Option(metavar="YES NO", help="Decide from these two masses instead.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Turn each score into belief and plausibility, and answer yes, no or don't know."""
    from fusion_node.belief import YesNo
    from fusion_node.support.chances import chance
    from fusion_node.support.errors import InputError

    classifier = _classifier(ppv, npv, tp, fp, tn, fn)
    if masses:
        if scores or classifier:
            raise InputError("give --masses alone, or scores with the classifier's reliability")
        yes, no = (chance(mass, "--masses") for mass in masses)
        if yes + no > 1:
            raise InputError(f"--masses: {masses[0]} and {masses[1]} add up to more than 1")
        print(_line(None, YesNo(yes, no, 1 - yes - no), as_json))
    elif not scores:
        raise InputError("give a score, as in: fusion-node belief decide 0.8 --ppv 0.9 --npv 0.95")
    elif classifier is None:
        raise InputError("say how reliable the classifier is: --ppv and --npv, or --tp, --fp, --tn and --fn")
    else:
        numbers = [chance(score, "score") for score in scores]
        print("\n".join(_line(float(score), classifier.masses(score), as_json) for score in numbers))


@app.command()
def explore(
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")] = Path("belief.html"),
    score: Annotated[str, typer.Option(metavar="CHANCE", help="Where the score's slider starts.")] = "0.7",
    ppv: Ppv = None,
    npv: Npv = None,
    tp: Tp = None,
    fp: Fp = None,
    tn: Tn = None,
    fn: Fn = None,
) -> None:
    """Write an offline page with sliders for score, PPV and NPV, and a sweep over all three."""
    from fusion_node.belief import Classifier
    from fusion_node.belief.explore import explorer_page
    from fusion_node.support.outfile import PAGE, replacing

    page = explorer_page(_classifier(ppv, npv, tp, fp, tn, fn) or Classifier(0.9, 0.8), score)
    with replacing(out, PAGE) as draft:
        draft.write_text(page, encoding="utf-8")
    print(out.resolve().as_uri())


def _classifier(
    ppv: str | None, npv: str | None, tp: int | None, fp: int | None, tn: int | None, fn: int | None
) -> Classifier | None:
    """None if no option about it was given."""
    from fusion_node.belief import Classifier
    from fusion_node.support.chances import chance
    from fusion_node.support.errors import InputError

    match ppv, npv, tp, fp, tn, fn:
        case None, None, None, None, None, None:
            return None
        case str(), str(), None, None, None, None:
            return Classifier(chance(ppv, "--ppv"), chance(npv, "--npv"))
        case None, None, int(), int(), int(), int():
            return Classifier.from_confusion(tp=tp, fp=fp, tn=tn, fn=fn)
    raise InputError("give both --ppv and --npv, or else all of --tp, --fp, --tn and --fn")


def _line(score: float | None, masses: YesNo, as_json: bool) -> str:
    from fusion_node.support.chances import Interval

    answer = masses.decide()
    yes, no = Interval(*map(float, masses.yes_bounds)), Interval(*map(float, masses.no_bounds))
    if as_json:
        mass = {name: float(value) for name, value in masses._asdict().items()}
        return json.dumps({"score": score, "decision": answer, "mass": mass, "yes": yes, "no": no})
    said = "don't know" if answer == "dont_know" else answer
    return ("" if score is None else f"{score:g}: ") + f"{said} (belief and plausibility: yes {yes}, no {no})"
