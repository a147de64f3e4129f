"""The `fusion-node` command. Each module here imports its heavy parts inside the command, so `--help` stays quick.

Exit status: 0 for success, 1 when a check or expectation fails, 2 for bad input, 130 after Ctrl-C, and 141 when
the reader of the output has gone. Every error is one message on standard error that starts with `error:`.
"""

import gc
import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer

from fusion_node.cli import belief, calibrate, check, demo, evidence, learn, node, replay, sensors, simulation
from fusion_node.cli.options import as_flag
from fusion_node.support.errors import InputError, spelling

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for module in (demo, sensors, check, node, replay, calibrate, simulation, evidence):
    app.add_typer(module.app)
belief.app.add_typer(learn.app)
app.add_typer(belief.app, name="belief")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("fusion-node", version("fusion-node"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Stop/go decisions for robots, from range sensors whose errors nobody knows exactly."""


def main() -> None:
    # No matrix here is large enough to gain from threads, and starting them costs time on every launch.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # at the default, a fifth of the start goes on searching numba and scipy for garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no failure
    try:
        status = run(sys.argv[1:])
        print(end="", flush=True)
    except KeyboardInterrupt:
        status = 130
        sys.unraisablehook = lambda _: None  # what was half built may complain as it is collected
        warnings.simplefilter("ignore")
    except OSError as error:
        status = 141 if isinstance(error, BrokenPipeError) else _fail(error.strerror or str(error))
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the output itself may have failed, and would again at exit
    gc.freeze()  # spares the exit a walk over every object of numba and scipy
    sys.exit(status)


def run(arguments: list[str]) -> int:
    """Carry out one command, and return its exit status."""
    command = typer.main.get_command(app)
    _list_in_full(command)
    before = spelling.set(as_flag)
    try:
        with command.make_context("fusion-node", arguments) as context:
            command.invoke(context)
    except typer.Exit as end:
        return end.exit_code
    except typer.TyperException as error:
        message, place = error.format_message(), getattr(error, "ctx", None)
        if message.startswith("Usage:"):  # no command was given, and this is the help
            print(message, file=sys.stderr)
            return 2
        return _fail(f"{message}\nSee `{place.command_path if place else 'fusion-node'} --help`.")
    except (typer.Abort, EOFError) as error:  # at a question
        return 130 if isinstance(error.__context__, KeyboardInterrupt) else _fail("the input ended too soon")
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        if not error.filename:
            raise
        return _fail(f"{error.filename}: {error.strerror}")
    finally:
        spelling.reset(before)
    return 0


def _list_in_full(group: Any) -> None:
    """The list of commands would cut each summary at the edge of the terminal."""
    for command in getattr(group, "commands", {}).values():
        command.short_help = " ".join(command.help.partition("\n\n")[0].split())
        _list_in_full(command)


def _fail(message: str) -> int:
    """A message may quote a file, whose bytes must not steer the terminal."""
    shown = "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in message)
    print(f"error: {shown}", file=sys.stderr)
    return 2
