import pytest

from peer import simulate
from tests.frames import customers


@pytest.fixture(scope="session")
def frame():
    return customers(400)


@pytest.fixture(scope="session")
def result(frame):
    return simulate(frame, label="left", learner="logistic", nodes=4, cycles=40, eval_every=20)
