"""The options that say how to read a log, for every command that reads one. Each is a field of `LogOptions`."""

from typing import Annotated

from typer import Option

# The library's parameters whose flags are not simply their names.
_FLAGS = {
    "columns": "column",
    "edges": "edge",
    "from_names": "truth-from-names",
    "observed": "observe",
    "options": "option",
    "ports": "port",
    "sectors": "sector",
    "truths": "truth",
}


def as_flag(name: str, value: object) -> str:
    """The spelling of `support.errors.option` on the command line."""
    flag = "--" + _FLAGS.get(name, name.replace("_", "-"))
    return flag if value is None else f"{flag}{'=' if str(value).startswith('-') else ' '}{value}"


Columns = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="[SENSOR=]NAME",
        help="A sensor's column (by name or number), label or ROS topic. Repeat it for several sensors.",
    ),
]
Truths = Annotated[
    list[str] | None,
    Option("--truth", metavar="[ZONE=]COLUMN", help="The column of true distances, or one distance such as 2.5m."),
]
Unit = Annotated[
    str | None, Option("--unit", metavar="UNIT", help="m, cm, mm, in or ft, for distances whose log names no unit.")
]
NoTarget = Annotated[
    list[float] | None,
    Option("--no-target", metavar="CODE", help="A value that means no echo, as written in the log. May be repeated."),
]
Time = Annotated[str | None, Option("--time", metavar="COLUMN", help="The column of time stamps, by name or number.")]
TimeUnit = Annotated[
    str | None, Option("--time-unit", metavar="UNIT", help="s, ms, us, ns, min, days or hhmmss, for numeric stamps.")
]
Rate = Annotated[float | None, Option("--rate", metavar="HZ", help="Readings a second, in place of time stamps.")]
AllowBackwards = Annotated[
    bool, Option("--allow-backwards", help="Where time runs backwards, carry on in the order of the file.")
]
Protocol = Annotated[
    str | None, Option("--protocol", metavar="NAME", help="The log is raw bytes from a sensor with this protocol.")
]
Sector = Annotated[
    list[str] | None,
    Option("--sector", metavar="[SENSOR=]FROM:TO", help="The degrees of a LaserScan to watch, such as -15:15."),
]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
Decimal = Annotated[str | None, Option("--decimal", metavar="MARK", help="'.' or ',', where 1,234 could be either.")]
Encoding = Annotated[str, Option("--encoding", metavar="NAME", help="The text encoding, such as utf-16.")]
