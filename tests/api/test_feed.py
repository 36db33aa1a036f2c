import asyncio
import os
import pty
import sys

import pytest

from peer.daemon import samples
from peer.daemon.stdin import feed_from_stdin
from tests.api.rig import labelled, lines
from tests.waiting import until


def feed_of(node):
    return feed_from_stdin(node.current, node.samples, node.settings.period)


@pytest.fixture
def stdin(monkeypatch):
    """Makes a path or a descriptor the standard input."""
    opened = []

    def use(source):
        opened.append(open(source))  # noqa: SIM115, PTH123
        monkeypatch.setattr(sys, "stdin", opened[-1])

    yield use
    for file in opened:
        file.close()


@pytest.mark.parametrize("blocking", [True, False])
async def test_a_pipe_is_read_as_lines_come(start, stdin, blocking):
    client = await start([])
    reading, writing = os.pipe()
    os.set_blocking(reading, blocking)
    stdin(reading)
    feeding = asyncio.create_task(feed_of(client.node))
    os.write(writing, b'{"x": [1, 0], "y": "low"}\n{"x": [2,')
    await until(lambda: client.held() == [1])
    assert os.get_blocking(reading) == blocking
    os.write(writing, b' 0], "y": "low"}')
    os.close(writing)
    await feeding
    assert client.held() == [1, 2]


async def test_bad_lines_are_logged_without_their_values(start, stdin, tmp_path, caplog):
    client = await start([])
    good, long = lines(labelled(3)), b"9" * (2 * samples.MAX_LINE_BYTES) + b"\n"
    bad = b'{"x": ["secret", 0], "y": "low"}\nsecret\n{"x": {"secret": 1}, "y": "low"}\n'
    (tmp_path / "input").write_bytes(good + bad + long + good)
    stdin(tmp_path / "input")
    await feed_of(client.node)
    assert len(client.held()) == 6
    assert all(f"line {n}" in caplog.text for n in (4, 5, 6, 7))
    assert "secret" not in caplog.text
    assert (await client.metrics())["samples_refused_total:invalid"] == 4


async def test_a_fast_writer_is_made_to_wait(start, stdin, tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "MAX_WAITING_ROWS", 100)
    client = await start(nodes=2, period=0.005)
    (tmp_path / "input").write_bytes(lines(labelled(5000)))
    stdin(tmp_path / "input")
    await feed_of(client.node)
    assert client.node.samples.waiting < 2000
    assert (await client.metrics())["samples_total"] == 5000


async def test_a_terminal_is_left_alone(client, stdin):
    master, terminal = pty.openpty()
    os.write(master, b"typed\n")
    stdin(terminal)
    await feed_of(client.node)
    assert os.read(terminal, 100) == b"typed\n"
    os.close(master)


async def test_no_input_is_no_fault(client, stdin, monkeypatch, caplog):
    stdin(os.devnull)
    await feed_of(client.node)
    stdin(os.open(os.devnull, os.O_WRONLY))  # What nohup leaves a program.
    await feed_of(client.node)
    monkeypatch.setattr(sys, "stdin", None)  # Python's way of saying that it was closed.
    await feed_of(client.node)
    assert len(client.held()) == 40
    assert not caplog.text


async def test_rows_that_were_read_are_saved(start, stdin, tmp_path):
    client = await start([], state=tmp_path / "state", period=0.05)
    before = (tmp_path / "state" / "state").stat().st_size
    (tmp_path / "input").write_bytes(lines(labelled(5)))
    stdin(tmp_path / "input")
    await feed_of(client.node)
    await until(lambda: (tmp_path / "state" / "state").stat().st_size > before + 5 * 16)
