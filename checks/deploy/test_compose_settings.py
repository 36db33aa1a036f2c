"""The compose file with the user's own data, and with many nodes in a container."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from checks.deploy.stack import API, Stack
from checks.deploy.tools import ROOT, SETOSA, address, ask, wait, wait_for_answers

UP = ("up", "--detach", "node", "api")


@pytest.fixture
def stack(image: str) -> Iterator[Stack]:
    with Stack() as stack:
        stack.settings = {"REPLICAS": "3", "PERIOD": "0.2"}
        yield stack


def write_fruit(path: Path, weights: range) -> Path:
    rows = (f"{'melon' if grams > 500 else 'plum'};{grams};{grams % 7}\n" for grams in weights)
    path.write_text("kind of fruit;grams;stall\n" + "".join(rows))
    path.chmod(0o644)
    return path


def test_every_row_of_a_file_is_learned_and_a_changed_file_is_noticed(
    stack: Stack, tmp_path: Path
) -> None:
    data = write_fruit(tmp_path / "my fruit.csv", range(10, 1000, 11))
    stack.settings |= {
        "DATA": os.path.relpath(data, ROOT),
        "TEST": str(write_fruit(tmp_path / "test.csv", range(5, 1000, 50))),
        "INIT_OPTIONS": "--label 'kind of fruit' --learner logistic",
    }
    stack.compose(*UP)
    answer = wait(lambda: ask(f"{API}/predict?x=950,3"), "the API answers")
    assert "probabilities" in answer
    wait(lambda: ask(f"{API}/predict?x=950,3")["label"] == "melon", "it knows a melon")
    wait(lambda: ask(f"{API}/predict?x=40,3")["label"] == "plum", "it knows a plum")
    assert len(set("".join(stack.shares()).splitlines())) == 90

    write_fruit(data, range(10, 1000, 33))
    with pytest.raises(AssertionError, match="docker compose down"):
        stack.compose("run", "--rm", "init")
    stack.compose("down")
    stack.compose(*UP)
    wait(lambda: ask(f"{API}/predict?x=950,3"), "the API answers")
    assert len("".join(stack.shares()).splitlines()) == 30


def test_a_container_hosts_many_nodes(stack: Stack) -> None:
    stack.settings["NODES"] = "30"
    stack.compose(*UP)
    hosts = [address(container) for container in stack.containers("node")]
    wait_for_answers("127.0.0.1", *hosts)
    assert [len(share.splitlines()) for share in stack.shares()] == [30, 30, 30]
    assert [ask(f"http://{host}:8000/status")["nodes"] for host in hosts] == [30, 30, 30]
    last = f"http://{hosts[0]}:8000{SETOSA}&node=29"
    wait(lambda: ask(last)["label"] == "setosa", "the last node of a container has learned")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"DATA": "no-such.csv"}, "no-such.csv"),
        ({"DATA": "./docs"}, "./docs is not a file"),
        ({"NODES": "many"}, "GOSSIPLEARN_NODES must be a whole number"),
        ({"INIT_OPTIONS": "--label 'open"}, "GOSSIPLEARN_INIT_OPTIONS: No closing quotation"),
        ({"INIT_OPTIONS": "--label colour"}, "colour"),
    ],
)
def test_a_wrong_setting_is_named(stack: Stack, settings: dict[str, str], message: str) -> None:
    stack.settings |= settings
    with pytest.raises(AssertionError, match=message) as failure:
        stack.compose("run", "--rm", "init")
    assert "Traceback" not in str(failure.value)
    assert not (ROOT / "no-such.csv").exists()
