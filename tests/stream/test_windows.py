import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.errors import InputError
from peer.rows import Rows
from peer.stream.windows import MAX_LENGTH, Window


def numbered(start, stop):
    return Rows.of(np.zeros((stop - start, 1)), np.arange(start, stop))


def listed(windows):
    """Each window's rows, and those of them that it is the first to hold."""
    if windows is None:
        return []
    y = windows.rows.y.tolist()
    bounds = zip(windows.starts, windows.fresh, windows.stops, strict=True)
    return [(y[start:stop], y[fresh:stop]) for start, fresh, stop in bounds]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.integers(1, 8), st.integers(1, 8), st.lists(st.integers(0, 12), max_size=8))
def test_windows_do_not_depend_on_how_the_rows_arrive(length, slide, sizes):
    slide = min(slide, length)
    window, found, total = Window(length, slide), [], 0
    for size in sizes:
        found += listed(window.push(numbered(total, total + size)))
        total += size
        assert len(window.held) < length + slide
    found += listed(window.rest())

    stream, expected = list(range(total)), []
    while (expected[-1][-1] + 1 if expected else 0) < total:
        expected.append(stream[len(expected) * slide :][:length])
    assert [rows for rows, _ in found] == expected
    assert [row for _, fresh in found for row in fresh] == stream


def test_a_live_node_sees_every_row_at_first_and_then_the_latest_full_window():
    window = Window(4, 2)
    assert window.rows is None
    window.push(numbered(0, 3))
    assert window.rows.y.tolist() == [0, 1, 2]
    window.push(numbered(3, 7))
    assert window.rows.y.tolist() == [2, 3, 4, 5]


def test_the_held_rows_restore_a_window():
    window, restored = Window(4, 3), Window(4, 3)
    window.push(numbered(0, 9))
    restored.push(window.held)
    assert restored.rows.y.tolist() == window.rows.y.tolist()
    assert listed(restored.push(numbered(9, 20))) == listed(window.push(numbered(9, 20)))


@pytest.mark.parametrize(("length", "slide"), [(0, 1), (MAX_LENGTH + 1, 1), (5, 0), (5, 6)])
def test_impossible_windows_are_refused(length, slide):
    with pytest.raises(InputError, match="must"):
        Window(length, slide)


@pytest.mark.parametrize(("length", "slide"), [(1, 1), (10, 10), (10, 3), (600, 599)])
def test_long_chunks_are_cut_into_the_same_windows_without_a_copy(length, slide):
    cutting, pushing = Window(length, slide), Window(length, slide)
    for chunk in numbered(0, 5003), numbered(5003, 5007), numbered(5007, 11_000):
        cut = cutting.cut(chunk)
        assert [each for part in cut for each in listed(part)] == listed(pushing.push(chunk))
    assert np.shares_memory(cut[-1].rows.dense, chunk.dense)
    assert listed(cutting.rest()) == listed(pushing.rest())
