"""The `fusion-node` command. Each module here imports its heavy parts inside the command, so `--help` stays quick.

Exit status: 0 for success, 1 when a check or expectation fails, 2 for bad input, 130 after Ctrl-C.
"""

import sys

import typer

from fusion_node.cli import belief, calibrate, check, demo, evidence, learn, node, replay, sensors, trials
from fusion_node.errors import InputError

app = typer.Typer(
    help="Stop/go decisions for robots, from range sensors whose errors nobody knows exactly.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in (demo, sensors, check, node, replay, calibrate, trials, evidence):
    app.add_typer(module.app)
belief.app.add_typer(learn.app)
app.add_typer(belief.app, name="belief")


def main() -> None:
    try:
        app(prog_name="fusion-node")
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(2)
