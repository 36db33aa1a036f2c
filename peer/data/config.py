"""cluster.toml: what the members of a cluster must agree on. It holds no rows or statistics."""

import hashlib
import math
import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from peer.data.columns import HASHED, MAX_COLUMNS, Column, Kind
from peer.data.files import read_text
from peer.data.labels import MAX_CLASSES, Label, label_key, listing
from peer.data.schema import Schema
from peer.data.values import fold, from_days, show, to_days
from peer.errors import InputError
from peer.models import Learner, learner_class, make_learner
from peer.rows import MAX_MAGNITUDE, Shape, Task

VERSION = 1
DEFAULT_HASH_WIDTH = 4096
DEFAULT_MIN_BATCH, MAX_MIN_BATCH = 8, 1000
MAX_HASH_WIDTH = 1 << 20
MAX_CLUSTERS = 100_000
MAX_WEIGHTS = 1 << 24  # Of one model: 64 MB as 32-bit floats, and it travels every period.

_COMMENTS = {
    "version": "Of this file's format.",
    "name": "Nodes refuse messages from a cluster with another name.",
    "generation": "Nodes start learning afresh when it rises: see `gossiplearn reset`.",
    "learner": "svm, logistic, regression, kmeans or pegasos.",
    "k": "The number of clusters to find.",
    "merge": 'What a node does with its model when another arrives: "average" or "none".',
    "min_batch": "The fewest rows of others in any sum that a member sees.",
    "classes": "Every label that a row may have, spelt as predictions will spell it.",
    "hash_width": "Categories, words and sparse indices share this many weights.",
    "absent_is_zero": "As in svmlight, a column that a row leaves out is 0, not a gap.",
}
_COLUMNS_COMMENT = """\
# The columns, in the order of a file that has no header. Kinds: number, boolean, date, category,
# text, sparse, label, ignore. For --epsilon, give numbers and dates a public range:
#   age = { kind = "number", bounds = [0, 100] }"""


@dataclass(frozen=True)
class Config:
    """A cluster's settings. Building one checks them."""

    name: str
    schema: Schema
    learner: str = "svm"
    k: int | None = None
    merge: str | None = None
    generation: int = 0
    min_batch: int = DEFAULT_MIN_BATCH

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= 64 or not self.name.isprintable():
            raise InputError("the name must be 1 to 64 printable characters")
        if self.merge not in (None, "none", "average"):
            raise InputError(f'merge must be "none" or "average", not {show(self.merge)}')
        if not 0 <= self.generation < 2**31:
            raise InputError("generation must be from 0 to 2147483647")
        if not 1 <= self.min_batch <= MAX_MIN_BATCH:
            raise InputError(f"min_batch must be from 1 to {MAX_MIN_BATCH:,}")
        check_k(self.schema.task, self.k)
        _check_columns(self.schema)
        _check_classes(self.schema)
        shape = self.shape
        if (shape.dense + shape.sparse) * shape.outputs > MAX_WEIGHTS:
            raise InputError(f"a model would have more than the limit of {MAX_WEIGHTS:,} weights")

    @property
    def shape(self) -> Shape:
        """What the learner needs to know."""
        schema = self.schema
        return Shape(len(schema.dense), schema.hash_width, self.k or len(schema.classes) or 1)

    def make_learner(self) -> Learner:
        """The cluster's learner."""
        return make_learner(self.learner, self.shape, self.merge)

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for two configs if their models mean the same, and so may be merged."""
        schema = self.schema
        features = [(fold(column.name), column.kind) for column in schema.features]
        classes = [label_key(label) for label in schema.classes]
        meaning = [VERSION, features, classes, schema.hash_width, self.learner, self.k, self.merge]
        return hashlib.sha256(orjson.dumps(meaning)).digest()[:16]

    @staticmethod
    def load(path: str | Path) -> "Config":
        """Read a cluster.toml."""
        text = read_text(path)
        try:
            return Config.from_dict(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}") from None
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None

    @staticmethod
    def from_dict(settings: dict[str, Any]) -> "Config":
        """The config with these keys and values, as cluster.toml has them."""
        version = _get(settings, "version", int, VERSION)
        if version != VERSION:
            raise InputError(f"version {version} is not {VERSION}, which this gossiplearn reads")
        _check_keys(settings, [*_COMMENTS, "columns"])
        learner = _get(settings, "learner", str, "svm")
        columns = tuple(_column(*item) for item in _get(settings, "columns", dict, {}).items())
        hashed = any(column.kind in HASHED for column in columns)
        schema = Schema(
            columns,
            learner_class(learner).task,
            tuple(_get(settings, "classes", list, [])),
            _get(settings, "hash_width", int, DEFAULT_HASH_WIDTH) if hashed else 0,
            _get(settings, "absent_is_zero", bool, False),
        )
        if "name" not in settings:
            raise InputError('the cluster needs a name, such as name = "spam"')
        name, generation = _get(settings, "name", str), _get(settings, "generation", int, 0)
        k, merge = _get(settings, "k", int), _get(settings, "merge", str)
        min_batch = _get(settings, "min_batch", int, DEFAULT_MIN_BATCH)
        return Config(name, schema, learner, k, merge, generation, min_batch)

    def to_dict(self) -> dict[str, Any]:
        """The keys and values that `from_dict` reads."""
        settings = {
            "version": VERSION,
            "name": self.name,
            "generation": self.generation,
            "learner": self.learner,
            "k": self.k,
            "merge": self.merge,
            "min_batch": self.min_batch,
            "classes": list(self.schema.classes) or None,
            "hash_width": self.schema.hash_width or None,
            "absent_is_zero": self.schema.absent_is_zero or None,
            "columns": {column.name: _column_settings(column) for column in self.schema.columns},
        }
        return {key: value for key, value in settings.items() if value is not None}

    def dumps(self) -> str:
        """The text of a commented cluster.toml."""
        settings = self.to_dict()
        columns = settings.pop("columns")
        lines = ["# Every node of the cluster needs a copy of this file and of cluster.key.", ""]
        for key, value in settings.items():
            lines += [f"# {_COMMENTS[key]}", f"{key} = {_toml(value)}", ""]
        lines += [_COLUMNS_COMMENT, "[columns]"]
        lines += [f"{_toml(name)} = {_toml(value)}" for name, value in columns.items()]
        return "\n".join(lines) + "\n"


def check_k(task: Task, k: int | None) -> None:
    """Refuse a number of clusters that is missing or out of place."""
    if task is not Task.CLUSTER and k is not None:
        raise InputError("k is the number of clusters, and goes with the learner kmeans alone")
    if task is Task.CLUSTER and not 1 <= (k or 0) <= MAX_CLUSTERS:
        raise InputError(f"kmeans needs k (--k), a number of clusters from 1 to {MAX_CLUSTERS:,}")


def _check_columns(schema: Schema) -> None:
    if not schema.features:
        raise InputError("there is no column to learn from: [columns] needs a number, text or such")
    if len(schema.columns) > MAX_COLUMNS:
        raise InputError(f"there are more columns than the limit of {MAX_COLUMNS:,}")
    if sum(column.kind is Kind.LABEL for column in schema.columns) > 1:
        raise InputError("only one column can be the label")
    for column in schema.columns:
        if schema.find(column.name) is not column:
            raise InputError(f"two columns are called {show(column.name)}")
    if len(schema.dense) < len(schema.features) and not 2 <= schema.hash_width <= MAX_HASH_WIDTH:
        raise InputError(f"hash_width must be from 2 to {MAX_HASH_WIDTH}")


def _check_classes(schema: Schema) -> None:
    classes = schema.classes
    if schema.task is not Task.CLASSIFY:
        if classes:
            raise InputError("this learner has no classes: remove them")
        return
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(f'classes must list 2 to {MAX_CLASSES} labels, such as ["ham", "spam"]')
    for label in classes:
        try:
            if not isinstance(label, Label) or label in (math.inf, -math.inf):
                raise ValueError(label)
            label_key(label)
        except ValueError:
            raise InputError(f"{show(label)} cannot be a class") from None
    if len(set(map(label_key, classes))) < len(classes):
        raise InputError(
            "classes lists a label twice, if letter case and spaces are set aside: "
            f"{listing(classes)}"
        )


def _get(settings: dict[str, Any], key: str, kind: type, default: Any = None) -> Any:
    if key in settings and type(settings[key]) is not kind:
        names = {int: "a whole number", str: "text in quotes", bool: "true or false"}
        wanted = names.get(kind, "a list" if kind is list else "a table")
        raise InputError(f"{key} must be {wanted}, not {show(settings[key])}")
    return settings.get(key, default)


def _check_keys(settings: dict[str, Any], known: list[str]) -> None:
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"{show(unknown[0])} is no setting: there are {', '.join(known)}")


def _column(name: str, value: Any) -> Column:
    settings = value if isinstance(value, dict) else {"kind": value}
    try:
        _check_keys(settings, ["kind", "bounds", "day_first", "zero_based"])
        kind = settings.get("kind", Kind.NUMBER)
        if kind not in list(Kind):
            where = ". Settings go above [columns]" if name in _COMMENTS else ""
            raise InputError(f"{show(kind)} is no kind: there are {', '.join(Kind)}{where}")
        bounds = _get(settings, "bounds", list)
        bounds = None if bounds is None else _bounds(bounds, Kind(kind))
        zero_based = _get(settings, "zero_based", bool, False)
        return Column(name, Kind(kind), _get(settings, "day_first", bool), bounds, zero_based)
    except InputError as error:
        raise InputError(f"column {show(name)}: {error}") from None


def _bounds(values: list[Any], kind: Kind) -> tuple[float, float]:
    try:
        low, high = (to_days(value) if kind is Kind.DATE else float(value) for value in values)
    except (ValueError, TypeError, OverflowError):
        low = high = math.nan
    if not -MAX_MAGNITUDE <= low <= high <= MAX_MAGNITUDE:
        raise InputError(f"bounds must be [lowest, highest], not {show(values)}")
    return low, high


def _column_settings(column: Column) -> str | dict[str, Any]:
    settings: dict[str, Any] = {"kind": column.kind.value}
    if column.day_first is not None:
        settings["day_first"] = column.day_first
    if column.zero_based:
        settings["zero_based"] = True
    if column.bounds:
        settings["bounds"] = list(
            map(from_days if column.kind is Kind.DATE else float, column.bounds)
        )
    return settings if len(settings) > 1 else column.kind.value


def _toml(value: Any) -> str:
    """JSON's strings, numbers and booleans are TOML's too, once DEL is escaped."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")
