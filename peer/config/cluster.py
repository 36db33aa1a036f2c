"""cluster.toml: what the members of a cluster must agree on. It holds no rows or counts."""

import hashlib
import math
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from peer.config import toml
from peer.config.columns import columns_settings, read_columns
from peer.config.members import public_keys
from peer.errors import InputError
from peer.files import read_text
from peer.models import GradientLearner, Predictor, learner_class, make_learner
from peer.models.kmeans import StandardisedKMeans
from peer.models.mlp import Mlp
from peer.rows import Shape, Task
from peer.schema.columns import HASHED, MAX_COLUMNS, Column, Kind
from peer.schema.labels import MAX_CLASSES, Label, label_key, listing
from peer.schema.schema import Schema, own_width
from peer.schema.values import fold, show

VERSION = 1
DEFAULT_HASH_WIDTH = 4096
DEFAULT_MIN_BATCH, MAX_MIN_BATCH = 8, 1000
MAX_HASH_WIDTH = 1 << 20
MAX_CLUSTERS = 100_000
MAX_LAYERS = 8
MAX_WEIGHTS = 1 << 24  # Of one model: 64 MB as 32-bit floats, and it travels every period.

_HEAD_COMMENTS = {
    "version": "Of this file's format.",
    "name": "Nodes refuse messages from a cluster with another name.",
}
_SCHEMA_COMMENTS = {
    "classes": "Every label that a row may have, spelt as predictions will spell it.",
    "hash_width": "Words and sparse indices share this many weights.",
    "absent_is_zero": "As in svmlight, a column that a row leaves out is 0, not a gap.",
    "extra": "Further fields that a request may have, which are passed over.",
    "decimal": "The decimal mark of a number such as 1.234, unless its file plainly shows another.",
    "gaps": "What stands for a missing value, beside an empty cell, NA and the like.",
}
_COLUMNS_COMMENT = """\
# The columns, in the order of a file that has no header. Kinds: number, boolean, date, category,
# text, sparse, label, ignore. Each category in `hashes` or `values` has a weight of its own, and
# any others share the `spare` ones. For --epsilon, give numbers and dates a public range:
#   age = { kind = "number", bounds = [0, 100] }"""


def setting(default: Any, *types: type, comment: str, fingerprint: bool = False) -> Any:
    """A field of `Config` that is also a top-level key of cluster.toml, with one of these types.

    With `fingerprint`, nodes that differ in it refuse each other. Its default is left out of the
    fingerprint, so that a new setting does not change what older files mean. None is not written.
    """
    metadata = {"types": types, "comment": comment, "fingerprint": fingerprint}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Config:
    """A cluster's settings. Building one checks them."""

    name: str
    schema: Schema
    learner: str = setting(
        "svm", str, comment="svm, logistic, regression, mlp, mlp-regression, kmeans or pegasos."
    )
    k: int | None = setting(None, int, comment="The number of clusters to find.")
    merge: str | None = setting(
        None,
        str,
        comment='What a node does with its model when another arrives: "average" or "none".',
    )
    generation: int = setting(
        0, int, comment="Nodes start learning afresh when it rises: see `gossiplearn reset`."
    )
    min_batch: int = setting(
        DEFAULT_MIN_BATCH, int, comment="The fewest rows of others in any sum that a member sees."
    )
    standardise: bool = setting(
        False, bool, comment="Distances are in each column's standard deviations.", fingerprint=True
    )
    hidden: Sequence[int] | None = setting(
        None, list, comment="The widths of the network's hidden layers.", fingerprint=True
    )
    members: Mapping[str, str] | None = setting(
        None, dict, comment="Who may take part, by the keys that `gossiplearn identity` prints."
    )
    class_weight: str | Mapping[str, float] | None = setting(
        None,
        str,
        dict,
        comment='For rare classes: "balanced", or weights such as { fraud = 50 }. Others have 1.',
        fingerprint=True,
    )

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= 64 or not self.name.isprintable():
            raise InputError("the name must be 1 to 64 printable characters")
        if self.merge not in (None, "none", "average"):
            raise InputError(f'merge must be "none" or "average", not {show(self.merge)}')
        if not 0 <= self.generation < 2**31:
            raise InputError("generation must be from 0 to 2147483647")
        if not 1 <= self.min_batch <= MAX_MIN_BATCH:
            raise InputError(f"min_batch must be from 1 to {MAX_MIN_BATCH:,}")
        if self.members is not None:
            public_keys(self.members)
        check_k(self.schema.task, self.k)
        if self.standardise and self.learner != "kmeans":
            raise InputError("standardise goes with the learner kmeans alone")
        _check_columns(self.schema)
        _check_classes(self.schema)
        if isinstance(self.class_weight, Mapping):  # The keys of TOML and JSON are text.
            weights = {str(label): _plain(weight) for label, weight in self.class_weight.items()}
            object.__setattr__(self, "class_weight", weights)
        _class_weights(self)
        if self.hidden is not None:
            check_hidden(self.learner, self.hidden)
            object.__setattr__(self, "hidden", tuple(self.hidden))
        if learner_class(self.learner).size(self.shape) > MAX_WEIGHTS:
            raise InputError(f"a model would have more than the limit of {MAX_WEIGHTS:,} weights")

    @property
    def shape(self) -> Shape:
        """What the learner needs to know."""
        schema = self.schema
        outputs = self.k or len(schema.classes) or 1
        return Shape(len(schema.dense), schema.hash_width, outputs, tuple(self.hidden or ()))

    def make_learner(self, shape: Shape | None = None) -> Predictor:
        """The cluster's learner, for its own shape unless given another."""
        if self.standardise:
            return StandardisedKMeans(shape or self.shape, self.merge)
        learner = make_learner(self.learner, shape or self.shape, self.merge)
        if isinstance(learner, GradientLearner):
            learner.class_weight = _class_weights(self)
        return learner

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for two configs if their models mean the same, and so may be merged."""
        schema = self.schema
        features = [(fold(column.name), column.kind, *_slots(column)) for column in schema.features]
        classes = [label_key(label) for label in schema.classes]
        meaning = [VERSION, features, classes, schema.hash_width, self.learner, self.k, self.merge]
        meaning += sorted(
            (name, getattr(self, name))
            for name, about in _SETTINGS.items()
            if about.metadata["fingerprint"] and getattr(self, name) != about.default
        )
        return hashlib.sha256(orjson.dumps(meaning, option=orjson.OPT_SORT_KEYS)).digest()[:16]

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
        version = toml.get(settings, "version", int, default=VERSION)
        if version != VERSION:
            raise InputError(f"version {version} is not {VERSION}, which this gossiplearn reads")
        toml.check_keys(settings, [*_COMMENTS, "columns", "site"])
        chosen = {
            name: toml.get(settings, name, *about.metadata["types"], default=about.default)
            for name, about in _SETTINGS.items()
        }
        task = learner_class(chosen["learner"]).task
        columns = read_columns(settings, task, _COMMENTS)
        shared = toml.get(settings, "hash_width", int, default=DEFAULT_HASH_WIDTH)
        tables = settings, settings.get("site", {})
        extra = [
            str(name) for table in tables for name in toml.get(table, "extra", list, default=())
        ]
        schema = Schema(
            columns,
            task,
            toml.get(settings, "classes", list, default=()),
            shared * any(map(_shares_slots, columns)) + own_width(columns),
            toml.get(settings, "absent_is_zero", bool, default=False),
            tuple(extra),
        )
        if "name" not in settings:
            raise InputError('the cluster needs a name, such as name = "spam"')
        return Config(toml.get(settings, "name", str), schema, **chosen)

    def to_dict(self) -> dict[str, Any]:
        """The keys and values that `from_dict` reads."""
        settings = {
            "version": VERSION,
            "name": self.name,
            **{name: getattr(self, name) for name in _SETTINGS},
            "classes": self.schema.classes or None,
            "hash_width": self.schema.shared_width or None,
            "absent_is_zero": self.schema.absent_is_zero or None,
            "extra": self.schema.extra or None,
            **columns_settings(self.schema.columns, self.schema.task),
        }
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in settings.items()
            if value is not None and value is not False
        }

    def dumps(self) -> str:
        """The text of a commented cluster.toml."""
        settings = self.to_dict()
        columns = settings.pop("columns")
        lines = ["# Every node of the cluster needs a copy of this file and of cluster.key.", ""]
        for key, value in settings.items():
            lines += [f"# {_COMMENTS[key]}", f"{key} = {toml.dumps(value)}", ""]
        lines += [_COLUMNS_COMMENT, "[columns]"]
        lines += [f"{toml.dumps(name)} = {toml.dumps(value)}" for name, value in columns.items()]
        return "\n".join(lines) + "\n"


_SETTINGS = {about.name: about for about in fields(Config) if about.metadata}
_COMMENTS = (
    _HEAD_COMMENTS
    | {name: about.metadata["comment"] for name, about in _SETTINGS.items()}
    | _SCHEMA_COMMENTS
)


def check_k(task: Task, k: int | None) -> None:
    """Refuse a number of clusters that is missing or out of place."""
    if task is not Task.CLUSTER and k is not None:
        raise InputError("k is the number of clusters, and goes with the learner kmeans alone")
    if task is Task.CLUSTER and not 1 <= (k or 0) <= MAX_CLUSTERS:
        raise InputError(f"kmeans needs k (--k), a number of clusters from 1 to {MAX_CLUSTERS:,}")


def check_hidden(learner: str, hidden: Sequence[int]) -> None:
    """Refuse layers that are impossible or out of place."""
    if not issubclass(learner_class(learner), Mlp):
        raise InputError("hidden layers go with the learners mlp and mlp-regression alone")
    widths = hidden if isinstance(hidden, Sequence) else ()
    if not 1 <= len(widths) <= MAX_LAYERS or not all(type(n) is int and n > 0 for n in widths):
        raise InputError(f"hidden must list 1 to {MAX_LAYERS} whole numbers above 0, such as 64,32")


def _plain(number: Any) -> Any:
    return number.item() if hasattr(number, "item") else number  # One of numpy's.


def _class_weights(config: Config) -> str | tuple[float, ...] | None:
    """Checked, and in the order of the classes."""
    given, classes = config.class_weight, config.schema.classes
    if given is None:
        return None
    if not classes or not issubclass(learner_class(config.learner), GradientLearner):
        raise InputError(f"class weights go with svm, logistic and mlp, not {config.learner}")
    if not isinstance(given, Mapping):
        if given != "balanced":
            raise InputError(f'class weights are "balanced" or by class, not {show(given)}')
        return given
    weights = dict.fromkeys(map(label_key, classes), 1.0)
    for label, weight in given.items():
        if not str(label).strip() or label_key(label) not in weights:
            raise InputError(f"{show(label)} has a weight, but the classes are {listing(classes)}")
        if not (isinstance(weight, int | float) and 0 < weight < math.inf):
            raise InputError(f"the weight of {show(label)} must be above 0, not {show(weight)}")
        weights[label_key(label)] = weight
    return tuple(weights.values())


def _shares_slots(column: Column) -> bool:
    return column.kind in HASHED and not column.spare


def _slots(column: Column) -> list[Any]:
    """What the column's weights stand for, where its name and kind do not say it all."""
    if column.spare:
        return [list(column.listed), column.spare]
    return [] if column.max_index is None else [column.max_index]


def _check_columns(schema: Schema) -> None:
    if not schema.features:
        raise InputError("there is no column to learn from: [columns] needs a number, text or such")
    if len(schema.columns) > MAX_COLUMNS:
        raise InputError(f"there are more columns than the limit of {MAX_COLUMNS:,}")
    if sum(column.kind is Kind.LABEL for column in schema.columns) > 1:
        raise InputError("only one column can be the label")
    for names in ([c.name for c in schema.columns], [c.local_name for c in schema.columns]):
        if twice := [name for name, n in Counter(map(fold, filter(None, names))).items() if n > 1]:
            raise InputError(f"two columns are called {show(twice[0])}")
    if any(map(_shares_slots, schema.columns)) and not 2 <= schema.shared_width <= MAX_HASH_WIDTH:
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
