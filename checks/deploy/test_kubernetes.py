"""The manifests on a real API server and StatefulSet controller. Docker plays the kubelet."""

import base64
import json
import os
import secrets
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from benchmarks.live import free_ports
from checks.deploy.tools import TOOLS, ask, run, wait, wait_for_answers

Kubectl = Callable[..., str]


@pytest.fixture
def kubectl(tmp_path: Path) -> Iterator[Kubectl]:
    """Talks to a new control plane on loopback, which admits only "restricted" pods."""
    port, *etcd_ports = free_ports(3)
    etcd, etcd_peers = (f"http://127.0.0.1:{each}" for each in etcd_ports)
    token = secrets.token_hex()
    key, config = tmp_path / "accounts.pem", tmp_path / "kubeconfig"
    run("openssl", "genrsa", "-out", key)
    (tmp_path / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    command = (TOOLS / "kubectl", f"--kubeconfig={config}", f"--cache-dir={tmp_path / 'cache'}")

    def kubectl(*arguments: str) -> str:
        return run(*command, *arguments)

    server = (f"--server=https://127.0.0.1:{port}", "--insecure-skip-tls-verify")
    kubectl("config", "set-cluster", "check", *server)
    kubectl("config", "set-credentials", "check", f"--token={token}")
    kubectl("config", "set-context", "check", "--cluster=check", "--user=check")
    kubectl("config", "use-context", "check")

    with ExitStack() as running:

        def start(program: str, *options: str) -> None:
            log = running.enter_context((tmp_path / f"{program}.log").open("w"))
            process = subprocess.Popen([TOOLS / program, *options], cwd=tmp_path, stderr=log)
            running.callback(running.enter_context(process).kill)

        start(
            "etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={etcd_peers}",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            f"--secure-port={port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certificates",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=check",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
        )
        namespace = [*command, "get", "namespace", "default"]
        wait(lambda: subprocess.run(namespace, capture_output=True).returncode == 0, "it is up")
        start(
            "kube-controller-manager",
            f"--kubeconfig={config}",
            "--controllers=statefulset,serviceaccount",
            "--leader-elect=false",
            "--secure-port=0",
        )
        kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
        yield kubectl


def as_docker_run(pod: dict, kubectl: Kubectl, folder: Path) -> tuple[list[str], list[str]]:
    """The options and arguments that start a pod's container as a kubelet would."""
    spec = pod["spec"]
    (container,) = spec["containers"]
    user = spec["securityContext"]["runAsUser"]
    # Our own group stands in for fsGroup, since it owns the files that we write.
    options = [f"--user={user}", f"--group-add={os.getgid()}"]
    options.append(f"--network-alias={spec['subdomain']}")
    volumes = {volume["name"]: volume for volume in spec["volumes"]}
    for mount in container["volumeMounts"]:
        if secret := volumes[mount["name"]].get("secret"):
            files = folder / pod["metadata"]["name"] / mount["name"]
            files.mkdir(parents=True)
            stored = json.loads(kubectl("get", "secret", secret["secretName"], "-ojson"))
            for name, content in stored["data"].items():
                (files / name).write_bytes(base64.b64decode(content))
                (files / name).chmod(secret["defaultMode"])
            options.append(f"--volume={files}:{mount['mountPath']}:ro")
        else:
            options.append(f"--volume={mount['mountPath']}")
    arguments = container["args"]
    for variable in container["env"]:
        label = variable["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]
        value = pod["metadata"]["labels"][label]
        arguments = [word.replace(f"$({variable['name']})", value) for word in arguments]
    return options, arguments


def test_the_manifests_make_pods_that_learn_and_pass_their_probes(
    kubectl: Kubectl, dealt: Path, start_host: Callable[..., str], tmp_path: Path
) -> None:
    create = ("create", "secret", "generic")
    files = (f"--from-file={dealt / name}" for name in ("cluster.toml", "cluster.key"))
    kubectl(*create, "gossiplearn", *files, f"--from-literal=token={secrets.token_hex()}")
    kubectl(*create, "gossiplearn-rows", f"--from-file={dealt / 'nodes'}")
    kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "deploy/kubernetes")

    def all_pods(selector: dict[str, str]) -> list[dict]:
        labels = ",".join(f"{name}={value}" for name, value in selector.items())
        pods = json.loads(kubectl("get", "pods", f"--selector={labels}", "-ojson"))["items"]
        return pods if len(pods) == 18 else []

    # No pod ever gets ready here, so all 18 appear only if they are started in parallel.
    service = json.loads(kubectl("get", "service", "gossiplearn", "-ojson"))["spec"]
    pods = wait(lambda: all_pods(service["selector"]), "the controller has made every pod")
    peers = json.loads(kubectl("get", "service", pods[0]["spec"]["subdomain"], "-ojson"))["spec"]
    assert (peers["clusterIP"], peers["publishNotReadyAddresses"]) == ("None", True)
    assert all_pods(peers["selector"])

    hosts = [start_host(*as_docker_run(pod, kubectl, tmp_path)) for pod in pods[:3]]
    wait_for_answers(*hosts)
    wait(lambda: all(ask(f"http://{host}:8000/status")["peers"] for host in hosts), "they meet")
    (container,) = pods[0]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        get = container[probe]["httpGet"]
        run("curl", "--fail", f"{hosts[0]}:{ports[get['port']]}{get['path']}")
