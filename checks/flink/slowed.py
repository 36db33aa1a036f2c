"""The `gossiplearn` command, with subtasks that are as slow on a quick machine as on any.

They cannot simply be held, as a subtask joins a checkpoint only between its pieces.
"""

import time

from peer.cli import main
from peer.stream.flink import dataflow, engine

ROWS_A_SECOND = 5000


def train(records, subtask_of, read, plan):
    def read_slowly(number):
        rows = read(number)
        time.sleep(len(rows) / ROWS_A_SECOND)
        return rows

    return dataflow.train(records, subtask_of, read_slowly, plan)


if __name__ == "__main__":
    engine.train = train
    main()
