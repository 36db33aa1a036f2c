"""Running a simulation from a Python program."""

from typing import Any

from peer.data import Config, Dataset
from peer.data.arrays import as_arrays, columns_of, distinct, encode, schema_of
from peer.errors import InputError
from peer.models import learner_class
from peer.rows import Rows, Task
from peer.simulation.experiment import Experiment, Result, evenly
from peer.simulation.scenario import Scenario


def simulate(
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    learner: str = "svm",
    k: int | None = None,
    merge: str | None = None,
    nodes: int | None = None,
    rows_per_node: int | None = None,
    split: str = "random",
    scenario: Scenario | str = "none",
    cycles: int = 100,
    eval_every: int | None = None,
    seed: int = 0,
) -> Result:
    """What `gossiplearn simulate` does, on arrays, data frames or SciPy matrices of numbers.

    NaN is a gap. For `kmeans`, y and y_test are None.
    """
    train, test = as_arrays((X, y)), as_arrays((X_test, y_test))
    if not train[0].shape[0] or not test[0].shape[0]:
        raise InputError("X and X_test each need a row at least")
    columns = columns_of(train[0])
    if columns_of(test[0]) != columns:
        raise InputError("X_test must have X's columns, in their order, and be sparse only if X is")
    task = learner_class(learner).task
    classes = distinct(train[1]) if task is Task.CLASSIFY else []
    config = Config("simulation", schema_of(columns, task, classes), learner, k, merge)
    train_rows, test_rows = (Rows.join([*encode([part], config.schema)]) for part in (train, test))
    experiment = Experiment(
        Dataset(config, train_rows, test_rows),
        nodes=nodes,
        rows_per_node=rows_per_node,
        split=split,
        scenario=scenario,
        seed=seed,
    )
    return experiment.run(evenly(cycles, eval_every))
