"""`belief learn` and `belief query`: belief functions from tables of vague observations."""

import json
import shlex
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fusion_node.support.errors import InputError

if TYPE_CHECKING:
    from fusion_node.belief.learning.audit import Audit
    from fusion_node.belief.learning.model import LearnedModel
    from fusion_node.belief.learning.table import Table

app = typer.Typer()


class Rule(StrEnum):
    exact = "exact"
    bounded = "bounded"
    safe = "safe"
    cover = "cover"


class Method(StrEnum):
    lp = "lp"
    greedy = "greedy"


Weight = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The rows' weights. By default a column called count, frequency or weight."),
]
Values = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=A|B", help="Every value that a column can have, if the table lacks some. Repeatable."),
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Json = Annotated[bool, typer.Option("--json", help="Print one line of JSON.")]


@app.command()
def learn(
    table: Annotated[
        Path,
        typer.Argument(metavar="TABLE", help="CSV or xlsx. A cell lists values as a|b; an empty one is not known."),
    ],
    target: Annotated[str, typer.Option(metavar="COLUMN", help="What the model is to tell.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write, as JSON.")],
    rule: Annotated[
        Rule,
        typer.Option(
            "--rule",
            metavar="RULE",
            case_sensitive=False,
            help="What to fit: exact keeps all the table's belief. The others are Cano conditionals: bounded and safe "
            "stay correct under evidence; cover, the paper's rule, can overclaim.",
        ),
    ] = Rule.exact,
    method: Annotated[
        Method,
        typer.Option(
            "--method", metavar="METHOD", case_sensitive=False, help="How to fit cover and safe: lp or greedy."
        ),
    ] = Method.lp,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="After this long, keep the best fit so far.")
    ] = 30.0,
    observe: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="A column that queries may give. Repeatable. By default all the others."),
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out. Repeatable.")
    ] = None,
    edge: Annotated[
        list[str] | None, typer.Option(metavar="PARENT:CHILD", help="An edge of a polytree to reason over. Repeatable.")
    ] = None,
    weight: Weight = None,
    values: Values = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Fit one column of a table on the others, and write a model."""
    import msgspec

    from fusion_node.belief.learning.audit import audit
    from fusion_node.belief.learning.model import encode_model
    from fusion_node.belief.learning.network import Network
    from fusion_node.belief.learning.read import load_table
    from fusion_node.belief.learning.reasoner import Reasoner
    from fusion_node.support.outfile import BELIEF_MODEL, replacing

    edges = [_split(each, ":", "--edge", "floor:obstacle") for each in edge or ()]
    columns = [target, *(observe or ()), *(name for pair in edges for name in pair)]
    declared = _assignments(values, "--values")
    with replacing(out, BELIEF_MODEL, inputs=[table]) as draft:
        data = load_table(
            table, columns, others=not observe, ignore=ignore or (), weight=weight, values=declared, sheet=sheet
        )
        network = Network(data, edges, rule=rule.value, method=method.value, time_limit_s=time_limit)
        if rule != Rule.exact and sys.stderr.isatty():
            print(f"fitting, for up to {time_limit:g} s", file=sys.stderr)
        try:
            model = network.toward(target, observe)
        except InputError as error:
            raise InputError(f"{table}: {error}") from None
        reading = [("--weight", weight), ("--sheet", sheet), *(("--values", each) for each in values or ())]
        source = shlex.join([str(table), *(word for pair in reading if pair[1] for word in pair if word)])
        model = msgspec.structs.replace(model, source=source)
        # An exact model without a polytree is the table, so there is nothing to compare.
        checked = audit(Reasoner(model), data) if model.conditionals or model.edges else None
        draft.write_bytes(encode_model(model))
    if as_json:
        print(json.dumps(_summary(model, data, checked) | {"model": str(out)}))
    else:
        print("\n".join([*_summary_lines(model, data, checked), f"wrote {out}"]))
    _warn(model)


@app.command()
def query(
    source: Annotated[Path, typer.Argument(metavar="MODEL|TABLE", help="A model from `belief learn`, or a table.")],
    given: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE", help="What was observed, as in bumper=true 'floor=carpet|tile'."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What to ask about. A model has its own.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also report how far a model's belief exceeds this table's.")
    ] = None,
    weight: Weight = None,
    values: Values = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Belief and plausibility of a target, given what was observed."""
    from fusion_node.belief.learning.answer import Answer, ask_model, ask_table
    from fusion_node.belief.learning.model import is_model, load_model
    from fusion_node.belief.learning.read import load_table
    from fusion_node.belief.learning.reasoner import DirectionError

    observed, declared = _assignments(given, "what was observed"), _assignments(values, "--values")
    answer: Answer
    if is_model(source):
        model, data = load_model(source), None
        if table is not None:
            columns, domains = [*model.observed, model.target], model.domains
            declared = {name: "|".join(domains[name]) for name in columns}
            data = load_table(table, columns, others=False, weight=weight, values=declared, sheet=sheet)
        try:
            answer = ask_model(model, target, observed, data)
        except DirectionError as error:
            if error.target is None:
                raise
            raise InputError(f"{error} with:\n  {_learn_command(model, error.target, error.observed)}") from None
        if table is None:
            _warn(model)
    elif target is None or table is not None:
        raise InputError(
            f"{source}: is a table, so " + ("leave out --table" if target else "name a column with --target")
        )
    else:
        data = load_table(source, [target, *observed], others=False, weight=weight, values=declared, sheet=sheet)
        answer = ask_table(data, target, observed)
    print(json.dumps(answer.as_dict()) if as_json else "\n".join(answer.lines()))


def _learn_command(model: LearnedModel, target: str, observed: Iterable[str]) -> str:
    """The command that fits the same table as `model` did, for another question."""
    words = ["--target", target, *(word for name in observed for word in ("--observe", name))]
    words += [word for edge in model.edges for word in ("--edge", ":".join(edge))]
    words += ["--rule", model.rule] * (model.rule != "exact")
    return f"fusion-node belief learn {model.source} {shlex.join([*words, '--out', f'{target}.model.json'])}"


def _split(text: str, mark: str, what: str, example: str) -> tuple[str, str]:
    left, found, right = text.partition(mark)
    if not found or not left.strip():
        raise InputError(f"{text!r}: write {what} as in {example}")
    return left.strip(), right.strip()


def _assignments(texts: list[str] | None, what: str) -> dict[str, str]:
    pairs = [_split(text, "=", what, "'floor=carpet|tile'") for text in texts or ()]
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{what}: a name comes twice; list its values once, as in 'floor=carpet|tile'")
    return dict(pairs)


def _warn(model: LearnedModel) -> None:
    if model.caveat:
        print(f"note: {model.caveat}", file=sys.stderr)


def _summary(model: LearnedModel, data: Table, checked: Audit | None) -> dict[str, Any]:
    return {
        "target": model.target,
        "observed": model.observed,
        "values": model.domains,
        "rows": len(data),
        "weight": data.total,
        "rule": model.rule,
        "quality": model.quality,
        "gap": model.gap,
        "belief_kept": checked.belief_kept if checked else 1.0,
        "excess": checked.excess if checked else 0.0,
        "conditionals": [
            {
                "child": each.child,
                "parents": each.parents,
                "maps": len(each.maps),
                "quality": each.quality,
                "gap": each.gap,
            }
            for each in model.conditionals
        ],
    }


def _summary_lines(model: LearnedModel, data: Table, checked: Audit | None) -> list[str]:
    from fusion_node.belief.learning.cells import describe

    lines = [
        f"{model.target} from {len(data):,} different rows, of weight {data.total:,.10g}, by the {model.rule} rule"
    ]
    width = max(map(len, model.domains))
    lines += [f"  {name:{width}}  {' | '.join(values)}" for name, values in model.domains.items()]
    for each in model.conditionals:
        measure = "belief kept" if model.rule == "bounded" else "q"
        status = "greedy" if each.gap is None else "proved optimal"
        if each.gap:
            status = f"stopped at the time limit; the best {measure} is at most {each.gap:.2g} higher"
        given = ", ".join(each.parents) or "nothing"
        lines.append(f"{each.child} given {given}: q = {each.quality:.4g}, maps: {len(each.maps)}, {status}")
    if checked is None:
        return [*lines, "its answers are the table's own"]
    scope = f"all {checked.questions}" if checked.complete else f"a sample of {checked.questions}"
    verdict = "never claims more"
    if checked.excess:
        verdict = (
            f"claims up to {checked.excess:.3g} more, given {describe(checked.evidence, model.domains) or 'nothing'}"
        )
    return [*lines, f"over {scope} questions it keeps {checked.belief_kept:.1%} of the table's belief, and {verdict}"]
