"""A model as TOML for people to read and edit: a comment on every figure, and curves in aligned columns."""

import json
import textwrap

import msgspec

from fusion_node.settings.model import Factory, Model

_NOTES = {
    "min_m": "a nearer reading is too close",
    "max_m": "a farther reading is no target",
    "fov_deg": "the cone in which it sees a small object",
    "period_s": "time between readings",
    "refresh_s": "a value repeated within this time is the same measurement",
    "lag_s": "how far readings trail the truth",
    "blind_reads_m": "the farthest that an object nearer than min_m reads; 0 if never as an echo",
    "no_target_m": "values that mean no echo",
    "invalid_m": "values that mean a fault",
    "at_m": "true distance",
    "bias_m": "reading minus truth",
    "noise_m": "standard deviation",
    "dropout": "no target",
    "ghost": "unrelated reading",
    "tail": "share of echoes with wider noise",
    "tail_scale": "how many times wider",
    "dropout_persist": "chance of no target after one, and after more",
    "ghost_too_close": "share of ghosts that read too close",
    "ghost_short": "share of the rest that fall short of the target",
    "ghost_persist": "chance of a ghost after a ghost",
    "ghost_repeat": "share of those that repeat the one before",
    "blind_too_close": "share of too close, for an object nearer than min_m",
    "blind_no_target": "share of no target, for such an object",
}
_APART = ("format", "description", "source", "factories")
_CURVES = ("at_m", "bias_m", "noise_m", "dropout", "ghost")


def to_toml(model: Model) -> str:
    """Text that `load_model` reads back as `model`."""
    figures = msgspec.structs.asdict(model)
    lines = [f"format = {model.format}"]
    lines += [f"{key} = {_text(figures[key])}" for key in ("description", "source") if figures[key]]
    lines += _noted({key: _value(value) for key, value in figures.items() if key not in _APART and value is not None})
    for name, factory in model.factories.items():
        bare = name.isascii() and name.replace("-", "").replace("_", "").isalnum()
        lines += ["", f"[factories.{name if bare else _quoted(name)}]", *_factory(factory)]
    return "\n".join(lines) + "\n"


def _factory(factory: Factory) -> list[str]:
    figures = msgspec.structs.asdict(factory)
    curves = {key: figures.pop(key) for key in _CURVES if isinstance(figures[key], tuple)}
    width = max((len(repr(value)) for values in curves.values() for value in values), default=0)
    columns = {
        f"{key:7}": "[" + ", ".join(f"{value!r:>{width}}" for value in values) + "]"
        for key, values in curves.items()
        if values
    }
    if not factory.table:
        del figures["table"], figures["step_m"]
    return _noted(columns) + _noted({key: _value(value) for key, value in figures.items()})


def _noted(values: dict[str, str]) -> list[str]:
    lines = {key.strip(): f"{key} = {value}" for key, value in values.items()}
    width = max(map(len, lines.values()), default=0)
    return [f"{line:{width}}  # {_NOTES[key]}" if key in _NOTES else line for key, line in lines.items()]


def _value(value: float | tuple[float, ...]) -> str:
    return repr(list(value) if isinstance(value, tuple) else value).lower()  # TOML has no `True`


def _quoted(text: str) -> str:
    # TOML's escapes are JSON's, but it also forbids a bare DEL, and a file name may not be Unicode at all.
    return json.dumps(text.encode(errors="replace").decode(), ensure_ascii=False).replace("\x7f", "\\u007f")


def _text(text: str) -> str:
    if len(text) < 100 and "\n" not in text:
        return _quoted(text)
    wrap = textwrap.TextWrapper(110, break_long_words=False, break_on_hyphens=False).wrap
    return '"""\n' + "\n".join(" \\\n".join(wrap(_quoted(line)[1:-1])) for line in text.split("\n")) + '"""'
