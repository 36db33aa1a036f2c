"""The options that settle what a file leaves open, for every command that reads one."""

import csv
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from peer.data import Reading
from peer.schema.dates import ORDERS

_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_MARKS = {"point": ".", "comma": ","}


def split_commas(_context: Any, _option: Any, text: str | None) -> tuple[str, ...]:
    """A callback for an option whose value is a line of CSV."""
    return tuple(next(csv.reader([text], skipinitialspace=True))) if text else ()


def _units(_context: Any, _option: Any, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as COL=UNIT, such as weight=kg")
    return dict(pair.rpartition("=")[::2] for pair in pairs)


def _named(choices: dict[str, str]) -> dict[str, Any]:
    return {"type": click.Choice(list(choices)), "callback": lambda _, __, name: choices.get(name)}


_OPTIONS: list[tuple[str, str | None, str, dict[str, Any]]] = [
    ("--header/--no-header", None, "Whether the first row names the columns.", {"default": None}),
    ("--header-rows", "N", "How many rows the header has.", {"type": click.IntRange(0, 20)}),
    ("--skip-lines", "N", "How many lines stand above the table.", {"type": click.IntRange(0)}),
    ("--columns", "A,B", "Names for the file's columns, in order.", {"callback": split_commas}),
    ("--separator", None, "What stands between fields.", _named(_SEPARATORS)),
    ("--encoding", "NAME", "Such as cp1252.  [default: UTF-8 or UTF-16]", {}),
    ("--sheet", "NAME", "Which of a workbook's sheets to read.", {}),
    ("--skip-unlabelled", None, "Leave out rows that have no label.", {"is_flag": True}),
    ("--number", "COL", "A column to read as numbers. Repeatable.", {"multiple": True}),
    ("--gap", "TEXT", "What stands for a missing value. Repeatable.", {"multiple": True}),
    ("--unit", "COL=UNIT", "A column's unit. Repeatable.", {"multiple": True, "callback": _units}),
    ("--decimal", None, "The decimal mark.", _named(_MARKS)),
    ("--date-order", None, "Of day, month and year.", {"type": click.Choice(list(ORDERS))}),
    (
        "--years-from",
        "YEAR",
        "The earliest year that two digits can mean.",
        {"type": click.IntRange(1, 9900)},
    ),
]


def reading_options(command: Callable[..., Any], environment: bool = False) -> Callable[..., Any]:
    """Gives a command `reading`. With `environment`, GOSSIPLEARN_GAP and so on set the options."""

    @wraps(command)
    def gathered(**options: Any) -> Any:
        told = {about.name: options.pop(about.name) for about in fields(Reading)}
        return command(reading=Reading(**told), **options)

    decorated: Callable[..., Any] = gathered
    for name, metavar, help, more in reversed(_OPTIONS):
        variable = "GOSSIPLEARN_" + name.partition("/")[0][2:].replace("-", "_").upper()
        envvar = variable if environment else None
        decorated = click.option(name, metavar=metavar, help=help, envvar=envvar, **more)(decorated)
    return decorated
