import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.daemon.intake import Intake
from peer.rows import Rows
from peer.stream.windows import Window
from peer.tuning import BATCH_ROWS

steps = st.lists(st.sampled_from(["offer", "visit"]) | st.integers(1, 900), max_size=20)


def numbers(parts):
    return [int(n) for part in parts for n in part.dense[:, 0]]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(1, 200), st.integers(1, 200), steps)
def test_no_row_is_dropped_before_a_model_has_met_it(length, slide, steps):
    intake = Intake(Window(length, min(slide, length)))
    count, visits, on_offer, met = 0, 0, [], set()
    for step in steps:
        if step == "visit":
            visits += 1
            met.update(on_offer)
            continue
        intake.settle(visits)
        if step == "offer":
            on_offer = numbers(intake.offer(visits))
            assert len(on_offer) <= BATCH_ROWS
        else:
            intake.push(Rows.of(np.arange(count, count + step)[:, None]))
            count += step
        held = numbers(intake.held)
        assert held == sorted(set(held))
        assert met.union(held) == set(range(count))
        assert intake.dropped == count - len(held)
        assert intake.waiting_bytes == 8 * intake.waiting_rows


def test_rows_that_come_no_faster_than_models_never_wait():
    intake = Intake(Window(3, 1))
    for visits in range(10):
        intake.settle(visits)
        intake.push(Rows.of([[visits]]))
        assert numbers(intake.offer(visits)) == list(range(visits + 1))[-3:]
