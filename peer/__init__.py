"""Machine learning with no server: models travel between peers, rows stay home.

docs/python.md shows these names in use. Each loads when it is first asked for, so that a node
pays for no simulator, and the command line can set up numpy's threads before numpy starts.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from peer.checks import check_learner as check_learner
    from peer.daemon.node import Node as Node
    from peer.daemon.settings import Settings as Settings
    from peer.errors import InputError as InputError
    from peer.errors import RunError as RunError
    from peer.explanation import explain as explain
    from peer.explanation import weights as weights
    from peer.export import export_onnx as export_onnx
    from peer.model import Model as Model
    from peer.model import load_model as load_model
    from peer.models import GradientLearner as GradientLearner
    from peer.models import Learner as Learner
    from peer.rows import Task as Task
    from peer.simulation.arrays import simulate as simulate
    from peer.simulation.scenario import Scenario as Scenario
    from peer.stream import learn_stream as learn_stream

_HOMES = {
    "GradientLearner": "models",
    "InputError": "errors",
    "Learner": "models",
    "Model": "model",
    "Node": "daemon.node",
    "RunError": "errors",
    "Scenario": "simulation.scenario",
    "Settings": "daemon.settings",
    "Task": "rows",
    "check_learner": "checks",
    "explain": "explanation",
    "export_onnx": "export",
    "learn_stream": "stream",
    "load_model": "model",
    "simulate": "simulation.arrays",
    "weights": "explanation",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'peer' has no attribute {name!r}")
    return getattr(import_module(f"peer.{_HOMES[name]}"), name)
