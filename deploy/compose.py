"""What the containers of docker-compose.yml run: `init` once, then `node` and `api`.

Compose gives its replicas no index, and the same mounts. So `init` deals numbered shares into a
volume, and each replica takes the first share that nobody has locked, with its state folder. The
kernel drops the lock however a container ends, so the next one to start carries on from there.
"""

import fcntl
import hashlib
import itertools
import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import NoReturn

VOLUME = Path("/var/lib/gossiplearn")
CURRENT = VOLUME / "current"  # A link to the cluster that the present settings make.
TOKEN = VOLUME / "token"
IN_USE = VOLUME / "in-use.lock"


def init() -> None:
    """Deal the rows, unless the same were dealt before. Earlier clusters stay on the volume."""
    os.umask(0o077)
    data, test = _mounted("DATA"), _mounted("TEST")
    arguments = _options("INIT_OPTIONS")
    if data is None:  # A flower for each node, and the rest wait for `--scale`.
        arguments = ["--rows-per-node", str(_count("NODES")), *arguments]
    elif not any(word.startswith("--rows-per-node") for word in arguments):
        arguments = ["--nodes", str(_count("REPLICAS")), *arguments]
    arguments += [*([str(data)] if data else []), *(["--test", str(test)] if test else [])]
    digest = hashlib.sha256(repr((arguments, _count("NODES"))).encode())
    for path in filter(None, (data, test)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    cluster = VOLUME / digest.hexdigest()[:16]
    if CURRENT.resolve() == cluster:
        return
    if not _lock(IN_USE, fcntl.LOCK_EX | fcntl.LOCK_NB):
        sys.exit("The data has changed under running nodes. Run `docker compose down` first.")
    if not cluster.exists():
        _deal(arguments, cluster)
    if not TOKEN.exists():
        draft = TOKEN.with_suffix(".draft")
        draft.write_text(secrets.token_urlsafe() + "\n")
        draft.replace(TOKEN)
    CURRENT.unlink(missing_ok=True)
    CURRENT.symlink_to(cluster.name)


def node() -> NoReturn:
    """Become the node of the first free share."""
    slot = next(
        slot
        for slot in itertools.count()
        if _lock(CURRENT / f"nodes/{slot}.lock", fcntl.LOCK_EX | fcntl.LOCK_NB)
    )
    share = CURRENT / f"nodes/{slot}.jsonl"
    if share.exists():
        print(f"This container holds share {slot}.", flush=True)
        _become(f"node-{slot}", "--data", str(share), "--nodes", str(_count("NODES")))
    print(
        "Every share is taken, so this container only relays. To deal your own file "
        "among more containers, set GOSSIPLEARN_REPLICAS.",
        flush=True,
    )
    _become(f"node-{slot}")


def api() -> NoReturn:
    """Become the member that holds no share."""
    _become("api")


def _become(name: str, *arguments: str) -> NoReturn:
    _lock(IN_USE, fcntl.LOCK_SH)
    command = [
        *("gossiplearn", "node", *arguments),
        *("--config", str(CURRENT / "cluster.toml")),
        *("--test", str(CURRENT / "test.jsonl")),
        *("--state", str(CURRENT / "state" / name)),
        *("--token-file", str(TOKEN)),
        *_options("NODE_OPTIONS"),
    ]
    os.execvp(command[0], command)


def _deal(arguments: list[str], cluster: Path) -> None:
    """The folder gets its name last, so that an interrupted start leaves no half of a cluster."""
    draft = VOLUME / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    if status := subprocess.call(["gossiplearn", "init", *arguments, "-o", str(draft)]):
        sys.exit(status)
    _alternate_labels(draft / "nodes")
    draft.rename(cluster)


def _alternate_labels(folder: Path) -> None:
    """Renumber the shares, so that the first few hold every label: 18 flowers are 6 of each."""
    dealt = folder.rename(folder.with_name("dealt"))
    by_label = defaultdict(list)
    for share in sorted(dealt.iterdir()):
        with share.open("rb") as rows:
            by_label[json.loads(rows.readline() or "{}").get("y")].append(share)
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_label.values()))
    folder.mkdir()
    for slot, share in enumerate(filter(None, in_turn)):
        share.rename(folder / f"{slot}.jsonl")
    dealt.rmdir()


def _lock(path: Path, mode: int) -> bool:
    """Lock a file for as long as this process lives, whatever program it becomes."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, mode)
    except BlockingIOError:
        os.close(descriptor)
        return False
    os.set_inheritable(descriptor, True)
    return True


def _mounted(setting: str) -> Path | None:
    """Where the compose file mounts the user's file."""
    if not (name := os.environ[setting]):
        return None
    path = Path(os.path.normpath(f"/input/{setting.lower()}/{name}"))
    if not path.is_file():
        sys.exit(f"GOSSIPLEARN_{setting}: {name} is not a file.")
    if not os.access(path, os.R_OK):
        sys.exit(f"GOSSIPLEARN_{setting}: the containers' user, {os.getuid()}, cannot read {name}.")
    return path


def _count(setting: str) -> int:
    text = os.environ[setting]
    if not text.isdecimal() or int(text) < 1:
        sys.exit(f"GOSSIPLEARN_{setting} must be a whole number from 1, not {text!r}.")
    return int(text)


def _options(setting: str) -> list[str]:
    try:
        return shlex.split(os.environ[setting])
    except ValueError as error:
        sys.exit(f"GOSSIPLEARN_{setting}: {error}.")


if __name__ == "__main__":
    {"init": init, "node": node, "api": api}[sys.argv[1]]()
