"""The paper's SVM as a plain PyFlink job: a record for each row, count windows, and a reduce."""

import sys
from itertools import count

import numpy as np
from pyflink.common import Types, WatermarkStrategy
from pyflink.datastream import ProcessWindowFunction, StreamExecutionEnvironment
from pyflink.datastream.connectors.file_system import FileSource, StreamFormat

ALPHA, COST, WINDOW, SUBTASKS = 0.0001, 1000, 10, 2


class Svm(ProcessWindowFunction):
    weights = 0.0

    def process(self, key, context, elements):
        rows = np.array([values for _, values in elements])
        w = self.weights + np.zeros(rows.shape[1] - 1)
        for x, y in zip(rows[:, :-1], rows[:, -1], strict=True):
            w -= ALPHA * (w - COST * y * x if y * (w @ x) < 1 else w)
        self.weights = w
        yield w


if __name__ == "__main__":
    env = StreamExecutionEnvironment.get_execution_environment().set_parallelism(SUBTASKS)
    env.set_python_executable(sys.executable)
    source = FileSource.for_record_stream_format(StreamFormat.text_line_format(), sys.argv[1])
    turns = count()
    models = (
        env.from_source(source.build(), WatermarkStrategy.no_watermarks(), "rows")
        .map(lambda line: (next(turns) % SUBTASKS, list(map(float, line.split(",")))))
        .key_by(lambda row: row[0], Types.INT())
        .count_window(WINDOW)
        .process(Svm())
        .key_by(lambda _: 0, Types.INT())
        .reduce(lambda a, b: (a + b) / 2)
    )
    models.filter(lambda w: not np.isfinite(w).all()).print()
    env.execute()
