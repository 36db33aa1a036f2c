"""The compiled path, for svm, logistic and regression: one AdaGrad step a row."""

from dataclasses import replace

import numpy as np

from peer.models import GradientLearner, Models
from peer.rows import Array, Rows
from peer.stream import linear_kernels as kernels
from peer.stream.descent import Descent
from peer.stream.method import Start, arrays_of
from peer.stream.windows import Windows

LOSSES = {"svm": kernels.HINGE, "logistic": kernels.LOGISTIC, "regression": kernels.SQUARED}


class Linear(Descent):
    """The kernels restate the learner's scores and slopes, and tests hold the two equal."""

    def __init__(self, start: Start, learner: GradientLearner, name: str, seed: int) -> None:
        model = (learner.outputs, learner.inputs)
        super().__init__(start, learner, seed, [model, model, model, (4,)])
        scratch = np.ones(learner.shape.dense + 1), np.zeros((3, learner.outputs))
        self._state = kernels.State._make(
            [LOSSES[name], learner.cutoff, self._columns, *self._parts, self._scaling, *scratch]
        )
        self.learn(Windows.none(start.head))  # This only loads the kernel.

    def admit(self, rows: Rows) -> Rows:
        return super().admit(replace(rows, sparse=rows.sparse.shortened()))  # As predictions will.

    def _descend(self, windows: Windows, passes: int, by_class: Array) -> None:
        bounds = windows.starts, windows.fresh, windows.stops
        tested = np.empty((windows.fresh_rows, self._learner.outputs + 1))
        kernels.learn(self._state, arrays_of(windows.rows), bounds, passes, by_class, tested)
        self._tally.add(tested)

    def _restart(self) -> None:
        state = self._state
        state.weights[:] -= state.lag / state.clock[kernels.AVERAGED]
        for sums in (state.lag, state.squares, state.clock):
            sums[:] = 0

    def _published(self) -> Models:
        state = self._state
        weights = (state.weights - state.lag / state.clock[kernels.AVERAGED])[None]
        published = self._learner.publish(weights.reshape(1, -1), *self._mean_and_scale())
        return published | {"weights": weights.astype(np.float32)}  # These have no sparse gain.
