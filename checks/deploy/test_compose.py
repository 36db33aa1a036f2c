"""`docker compose up --build` with no settings. The checks share one cluster, and run in order."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from statistics import mean
from urllib.error import HTTPError

import pytest

from checks.deploy.stack import API, PROMETHEUS, Stack, by_host, query
from checks.deploy.tools import (
    IMAGE,
    ROOT,
    SETOSA,
    address,
    ask,
    inspect,
    run,
    wait,
    wait_for_answers,
)


@pytest.fixture(scope="module")
def stack() -> Iterator[Stack]:
    with Stack() as stack:
        stack.compose("up", "--build", "--detach")
        yield stack


def members(stack: Stack) -> list[str]:
    return [address(container) for container in stack.containers("node", "api")]


def status(host: str) -> dict:
    return ask(f"http://{host}:8000/status")


def wait_until_learning(hosts: list[str]) -> None:
    """Each host receives 10 more models, and they end with a low test error."""

    def received() -> dict[str, float]:
        counts = by_host("gossiplearn_models_received_total")
        return counts if counts.keys() == set(hosts) else {}

    before = wait(received, "Prometheus sees just these nodes")
    wait(lambda: all(received().get(host, 0) >= before[host] + 10 for host in hosts), "models flow")
    wait(lambda: query("avg(gossiplearn_test_error) < 0.2"), "the test error is low")
    wait_for_answers(*hosts)


def test_the_cluster_learns_and_answers_curl(stack: Stack) -> None:
    wait_until_learning(members(stack))
    assert json.loads(run("curl", "-sS", f"127.0.0.1:8000{SETOSA}"))["label"] == "setosa"


def test_18_replicas_hold_one_flower_each_and_six_of_a_species(stack: Stack) -> None:
    species = Counter(json.loads(share)["y"] for share in stack.shares())
    assert species == {"setosa": 6, "versicolor": 6, "virginica": 6}


def test_containers_are_healthy_unprivileged_and_published_on_loopback(stack: Stack) -> None:
    containers = stack.containers()
    wait(
        lambda: {c["State"]["Health"]["Status"] for c in inspect(*containers)} == {"healthy"},
        "every container is healthy",
    )
    published = set()
    for container in inspect(*containers):
        assert container["Config"]["User"] not in ("", "0", "root")
        assert container["RestartCount"] == 0
        for bindings in container["NetworkSettings"]["Ports"].values():
            published |= {f"{b['HostIp']}:{b['HostPort']}" for b in bindings or ()}
    assert published == {"127.0.0.1:8000", "127.0.0.1:9090", "127.0.0.1:3000"}


def test_the_token_guards_the_api_and_only_its_owner_reads_it(stack: Stack) -> None:
    with pytest.raises(HTTPError, match="401"):
        ask(f"{API}/samples", stack.read("current/nodes/0.jsonl").encode())
    modes = stack.compose("exec", "-T", "api", "stat", "-c%a", "token", "current/cluster.key")
    assert modes.split() == ["600", "600"]


def test_every_query_of_the_dashboard_and_the_alerts_has_data(stack: Stack) -> None:
    rows, token = stack.read("current/test.jsonl").encode(), stack.read("token").strip()
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/gossiplearn.json").read_text())
    expressions = {
        target["expr"].replace("$__rate_interval", "20s")
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    (group,) = ask(f"{PROMETHEUS}/rules")["data"]["groups"]
    for rule in group["rules"]:
        expressions |= set(re.findall(r"gossiplearn_\w+", rule["query"]))
    expressions -= {"gossiplearn_network_rmse", "gossiplearn_network_mean_rmse"}  # Of regression.

    def all_have_data() -> bool:
        ask(API + SETOSA)
        assert ask(f"{API}/samples", rows, token)["accepted"] == rows.count(b"\n")
        for expression in list(expressions):
            if any(series["value"][1] != "NaN" for series in query(expression)):
                expressions.remove(expression)
        print("Without data:", expressions)
        return not expressions

    wait(all_have_data, "every query has data")
    assert query("ALERTS{alertname='GossiplearnMessagesRefused'}") == []


def test_survivors_learn_and_the_killed_rejoin_from_new_addresses(stack: Stack) -> None:
    killed = stack.containers("node")[:6]
    ids = {address(container): status(address(container))["id"] for container in killed}
    run("docker", "kill", *killed)
    assert ask(API + SETOSA)["label"] == "setosa"
    survivors = members(stack)
    assert len(survivors) == 13
    wait_until_learning(survivors)

    # Docker hands out the lowest free address, so these take the old ones.
    squat = ("--no-healthcheck", f"--network={stack.name}_default", "--entrypoint=sleep")
    squatters = [run("docker", "run", "--rm", "-d", *squat, IMAGE, "600").strip() for _ in killed]
    try:
        run("docker", "start", *killed)
        returned = [address(container) for container in killed]
        assert not set(returned) & set(ids)
        wait_until_learning(survivors + returned)
    finally:
        run("docker", "rm", "--force", *squatters)
    assert {status(host)["id"] for host in returned} == set(ids.values())


def test_scaling_adds_nodes_with_flowers_of_their_own(stack: Stack) -> None:
    stack.compose("up", "--detach", "--scale", "node=21")
    wait_until_learning(members(stack))
    assert len(set(stack.shares())) == 21


def test_the_cluster_stops_promptly_and_returns_without_relearning(stack: Stack) -> None:
    age = mean(status(host)["model_age"] for host in members(stack))
    key, containers = stack.read("current/cluster.key"), stack.containers("node", "api")
    stack.compose("stop")
    # Docker kills what has not ended in time, by default 10 s, which gives status 137.
    assert {container["State"]["ExitCode"] for container in inspect(*containers)} == {0}

    stack.compose("down")
    stack.compose("up", "--detach", "api")
    assert wait(lambda: ask(API + SETOSA), "the API is back")["label"] == "setosa"
    assert ask(f"{API}/status")["model_age"] > age / 2
    assert stack.read("current/cluster.key") == key
    (api,) = stack.containers("api")
    run("docker", "stop", "-t", "5", api)
    assert inspect(api)[0]["State"]["ExitCode"] == 0
