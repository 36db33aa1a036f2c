import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from peer.data import Column, Config, Kind, Schema, load
from peer.data.privacy import one_bit, piecewise, privatise, share_budget, with_bounds
from peer.errors import InputError
from peer.rows import Rows, Task

DRAWS = 200_000
AGE = Column("age", bounds=(0, 100))
JOB = Column("job", Kind.CATEGORY)
MIXED = Config("a", Schema((AGE, Column("ill", Kind.BOOLEAN), JOB), classes=(0, 1), hash_width=4))


def outcomes(config: Config, x: list, y, epsilon: float, seed: int) -> np.ndarray:
    """How often each coarse outcome comes of perturbing one row again and again."""
    row = config.schema.encode([x], [y])
    rows = privatise(row[np.zeros(DRAWS, int)], config, epsilon, np.random.default_rng(seed))
    code = np.digitize(rows.y, [0.5])
    for column in rows.dense.T:
        code = code * 6 + np.where(np.isnan(column), 5, np.digitize(column, [-50, 0.5, 50, 150]))
    slots = np.bincount(rows.sparse.row_of_entry, rows.sparse.indices + 1, len(rows))
    return np.bincount(code * 5 + slots.astype(int), minlength=360)


@pytest.mark.parametrize("epsilon", [0.5, 2, 4])
@pytest.mark.parametrize("other", [[1e9, True, "cook"], [None, None, None]], ids=["far", "gaps"])
def test_no_outcome_is_more_than_e_to_the_epsilon_times_likelier_for_another_row(epsilon, other):
    a, b = (
        outcomes(MIXED, [0, False, "nurse"], 0, epsilon, 1),
        outcomes(MIXED, other, 1, epsilon, 2),
    )
    seen = a + b > 200
    assert np.minimum(a, b)[seen].all()
    ratios, errors = np.abs(np.log(a[seen] / b[seen])), np.sqrt(1 / a[seen] + 1 / b[seen])
    assert (ratios <= epsilon + 4 * errors).all()
    if other[0]:  # The budget is used in full, so this test would notice any more being spent.
        assert ratios.max() > 0.95 * epsilon


@pytest.mark.parametrize("epsilon", [0.01, 1, 6, 9, 30, 1000])
def test_the_shares_never_add_up_to_more_than_the_budget(epsilon):
    numbers = (AGE, replace(AGE, name="b"))
    for schema in (MIXED.schema, Schema(numbers, Task.REGRESS), Schema(numbers, Task.CLUSTER)):
        budget = share_budget(schema, epsilon)
        assert budget.label + budget.reported * budget.each <= epsilon * (1 + 1e-12)
    rows = MIXED.schema.encode([[1, True, "a"]] * 100, [0] * 100)
    private = privatise(rows, MIXED, epsilon, np.random.default_rng(0))
    reports = (~np.isnan(private.dense)).sum(axis=1) + private.sparse.lengths
    assert set(reports) == {share_budget(MIXED.schema, epsilon).reported}


@pytest.mark.parametrize("mechanism", [piecewise, one_bit])
@pytest.mark.parametrize("value", [-1, 0.3])
def test_reports_are_unbiased(mechanism, value):
    reports = mechanism(np.full(DRAWS, value), 1.5, np.random.default_rng(0))
    assert reports.mean() == pytest.approx(value, abs=4 * reports.std() / math.sqrt(DRAWS))


def test_a_numeric_label_is_perturbed_too():
    dataset = with_bounds(load(ignore=["species"], label="petal_width", learner="regression"))
    private = privatise(dataset.train, dataset.config, 2, np.random.default_rng(0))
    assert not np.isclose(private.y, dataset.train.y).any()


def test_private_rows_can_still_be_learnt_from():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, (5000, 2))
    rows = Rows.of(x, x.sum(axis=1) > 100)
    config = Config("a", Schema((AGE, replace(AGE, name="b")), classes=(0, 1)))
    private = privatise(rows, config, 3, rng)
    model = LogisticRegression().fit(np.nan_to_num(private.dense, nan=50), private.y)
    assert model.score(x, rows.y) > 0.85  # Chance is 0.5.


@pytest.mark.parametrize(
    ("column", "epsilon", "message"),
    [
        (Column("age"), 1, "public range for 'age'"),
        (Column("features", Kind.SPARSE), 1, "cannot cover a sparse column"),
        (AGE, 0, "must be from"),
        (AGE, math.nan, "must be from"),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(column, epsilon, message):
    config = Config("a", Schema((column,), classes=(0, 1), hash_width=8))
    with pytest.raises(InputError, match=message):
        privatise(config.schema.encode([], []), config, epsilon, np.random.default_rng(0))
