"""What is learnt, and how a model changes at a node. No I/O, no clock, one row per model."""

from importlib import import_module

from peer.errors import InputError
from peer.models.base import Answer, Models, Predictor
from peer.models.batch import Batch
from peer.models.gradient import GradientLearner
from peer.models.kmeans import KMeans
from peer.models.linear import Logistic, Regression, Svm
from peer.models.mlp import Mlp, MlpRegression
from peer.models.online import Learner
from peer.models.pegasos import Pegasos
from peer.rows import Shape

__all__ = [
    "LEARNERS",
    "Answer",
    "Batch",
    "GradientLearner",
    "Learner",
    "Models",
    "Predictor",
    "learner_class",
    "learner_name",
    "make_learner",
]

LEARNERS: dict[str, type[Predictor]] = {
    "svm": Svm,
    "pegasos": Pegasos,
    "logistic": Logistic,
    "regression": Regression,
    "mlp": Mlp,
    "mlp-regression": MlpRegression,
    "kmeans": KMeans,
}

_GIVEN: dict[str, type[Predictor]] = {}  # Classes that were handed over, and may not be importable.


def learner_name(learner: str | type[Predictor]) -> str:
    """A name by which `learner_class` finds a class in this process. A name stays as it is."""
    if isinstance(learner, str):
        return learner
    if not isinstance(learner, type):
        raise InputError(f"the learner must be a name or a class, not {learner!r}")
    names = {known: name for name, known in (_GIVEN | LEARNERS).items()}
    name = names.get(learner, f"{learner.__module__}:{learner.__name__}")
    while _GIVEN.setdefault(name, learner) is not learner:  # A notebook has defined it again.
        name += "_"
    return name


def learner_class(name: str) -> type[Predictor]:
    """The learner with one of the built-in names, or at "package.module:Class"."""
    if name in LEARNERS:
        return LEARNERS[name]
    module, _, attribute = name.partition(":")
    if not attribute or not all(part.isidentifier() for part in module.split(".")):
        raise InputError(
            f"there is no learner {name!r}: use {', '.join(LEARNERS)} or package.module:Class"
        )
    try:
        found = _GIVEN.get(name) or getattr(import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"cannot load the learner {name!r}: {error}. Is its module on PYTHONPATH?"
        ) from error
    if not (isinstance(found, type) and issubclass(found, GradientLearner | Learner)):
        raise InputError(f"{name!r} is not a subclass of peer.GradientLearner or peer.Learner")
    if missing := ", ".join(sorted(found.__abstractmethods__)):
        raise InputError(f"the learner {name!r} lacks the methods {missing}")
    return found


def make_learner(name: str, shape: Shape, merge: str | None = None) -> Predictor:
    """A learner by name. `merge` is "none", "average", or None for the learner's own choice."""
    if merge not in (None, "none", "average"):
        raise InputError(f"merge is {merge!r}: use none or average")
    return learner_class(name)(shape, merge)
