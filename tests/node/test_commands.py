"""The commands node, keys and reset, as a user calls them."""

import os
import signal
import socket

import pytest
from click.testing import CliRunner

from benchmarks.live import wait_until
from benchmarks.processes import Fleet
from peer.cli import gossiplearn, node
from peer.daemon import process
from peer.data import Config, new_key, read_keys, write_keys
from peer.errors import RunError


def run(*arguments, **env):
    return CliRunner().invoke(gossiplearn, list(map(str, arguments)), env=env)


@pytest.fixture
def settings(monkeypatch):
    """The settings with which `node` would have run."""
    seen = []
    monkeypatch.setattr(process, "run", lambda settings, *_: seen.append(settings))
    return seen


def test_every_option_is_an_environment_variable(settings):
    assert all(p.envvar == f"GOSSIPLEARN_{p.name.upper()}" for p in node.command.params)
    run("node", GOSSIPLEARN_CONFIG="c.toml", GOSSIPLEARN_JOIN="a, b:1 c", GOSSIPLEARN_PERIOD="2")
    assert [str(address) for address in settings[0].join] == ["a:7946", "b:1", "c:7946"]
    assert settings[0].period == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--join http://a", "--join: 'http://a' is not HOST:PORT"),
        ("--advertise 0.0.0.0:1", "--advertise: '0.0.0.0:1' names no single host"),
        ("--api 8000", "--api"),
        ("--period 0", "--period must be from"),
        ("--period nan", "--period must be from"),
        ("--nodes 0", "--nodes must be from"),
        ("--data a --sample b", "not both"),
        ("--window 5 --slide 6", "slide"),
        ("--token-file /dev/null", "not empty"),
    ],
)
def test_a_wrong_call_gets_one_message(settings, arguments, message):
    result = run("node", "--config", "c.toml", *arguments.split())
    assert (result.exit_code, settings) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize("option", ["listen", "api"])
async def test_a_port_in_use_names_its_option(start, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(RunError, match=f"{address}: the port is in use.*--{option}"):
            await start(**{option: address})


async def test_a_sample_may_span_lines(start):
    started = await start(sample='{"x": [1, 2, 3, 4],\n "y": "setosa"}')
    assert started.nodes.holdings.rows.dense.tolist() == [[1, 2, 3, 4]]


def test_keys_keep_their_files_mode_and_links(folder):
    (folder / "cluster.key").chmod(0o640)
    (link := folder / "link").symlink_to("cluster.key")
    assert run("keys", "promote", "--key-file", link).exit_code == 2
    assert run("keys", "add", "--key-file", link).exit_code == 0
    assert run("keys", "add", "--key-file", link).exit_code == 2
    assert (len(read_keys(folder / "cluster.key")), link.stat().st_mode & 0o777) == (2, 0o640)


@pytest.mark.parametrize("line", ["", "generation=0 # Mine.\n"])
def test_a_reset_changes_the_generation_alone(tmp_path, line):
    rest = 'name = "a"  # Ours.\nclasses = [1, 2]\n[columns]\ngeneration = "number"\n'
    (path := tmp_path / "cluster.toml").write_text(line + rest)
    for generation in (1, 2):
        assert run("reset", "--config", path).exit_code == 0
        assert Config.load(path).generation == generation
    assert path.read_text().endswith(line[12:] + rest)


def test_a_process_is_light_obeys_signals_and_stops_despite_stalled_requests(tmp_path, iris):
    with Fleet(tmp_path, iris, 1, state=tmp_path / "state", period=0.05) as fleet:
        running = fleet.add({"env": os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}})
        fleet.start()
        write_keys(tmp_path / "cluster.key", [new_key(), new_key()])
        running.process.send_signal(signal.SIGHUP)
        wait_until(lambda: len(running.get()["keys"]) == 2)
        head = b" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n"
        with (
            socket.create_connection(("127.0.0.1", running.port)) as gossip,
            socket.create_connection(("127.0.0.1", running.api.port)) as api,
        ):
            gossip.sendall(b"POST /gossip" + head)
            api.sendall(b"POST /predict" + head)
            running.get()
            running.process.terminate()
            assert running.process.wait(5) == 0
    log = running.log.read_text()
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "sklearn", "scipy", "pandas", "polars", "duckdb", "rich"}
    assert "Traceback" not in log
