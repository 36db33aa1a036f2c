"""Sites in network namespaces, joined by a bridge in the check's own. Nothing leads outside."""

import ctypes
import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from benchmarks.live import Server, wait_until

CLONE_NEWNET = 0x40000000
API = Server(8000)
MASQUERADE = """
    table ip nat {
        chain out { type nat hook postrouting priority srcnat; oifname wan masquerade; }
        chain in { type filter hook input priority 0; iifname wan drop; }
    }"""

libc = ctypes.CDLL(None, use_errno=True)


def ip(*commands):
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Namespace:
    """It lasts until its `stack` closes."""

    def __init__(self, stack):
        with self._returning():
            assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
            self._descriptor = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
            ip("link set lo up")
        stack.callback(os.close, self._descriptor)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"

    @contextmanager
    def entered(self):
        with self._returning():
            assert libc.setns(self._descriptor, CLONE_NEWNET) == 0
            yield

    @contextmanager
    def _returning(self):
        with Path("/proc/thread-self/ns/net").open() as home:
            try:
                yield
            finally:
                assert libc.setns(home.fileno(), CLONE_NEWNET) == 0


class Site(Namespace):
    """A machine with a folder, whose node has the default ports."""

    def __init__(self, stack, folder, link, address):
        super().__init__(stack)
        self.folder, self.link, self.address, self._stack = folder, link, address, stack
        self.log = folder / "log"
        folder.mkdir(parents=True)

    def run(self, command):
        with self.entered():
            done = subprocess.run(["bash", "-ec", command], cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def start(self, command):
        with self.entered(), self.log.open("ab") as log:
            self.process = background(self._stack, f"exec {command}", self.folder, log)

    def ask(self, path):
        assert self.process.poll() is None, self.log.read_text()
        with self.entered(), suppress(OSError):
            return API.ask(path)
        return None, b"{}"

    def status(self):
        return json.loads(self.ask("/status")[1])

    def is_ready(self):
        return self.ask("/readyz")[0] == 200

    def messages(self, kind, outcome):
        with self.entered():
            return API.metric("gossiplearn_messages_total", kind=kind, outcome=outcome)


class Internet(ExitStack):
    """Make it in a network namespace of its own. Site n is at 203.0.113.n."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        ip("link add internet type bridge", "link set internet up")

    def site(self, name, number, behind_nat=False):
        """Behind NAT, every site has the same private address."""
        link, address = f"link{number}", f"203.0.113.{number}"
        site = Site(self, self._folder / name, link, address)
        edge = Namespace(self) if behind_nat else site
        ip(
            f"link add {link} type veth peer name wan netns {edge.path}",
            f"link set {link} master internet up",
        )
        with edge.entered():
            ip(f"address add {address}/24 dev wan", "link set wan up")
            if behind_nat:
                ip(
                    f"link add lan type veth peer name eth netns {site.path}",
                    "address add 192.168.0.1/24 dev lan",
                    "link set lan up",
                )
                Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
                subprocess.run(["nft", "-f", "-"], input=MASQUERADE, text=True, check=True)
        if behind_nat:
            with site.entered():
                ip(
                    "address add 192.168.0.2/24 dev eth",
                    "link set eth up",
                    "route add default via 192.168.0.1",
                )
        return site

    def delay(self, site, milliseconds):
        """In each direction of the site's link. It goes through wirefilter, and needs no netem."""
        near, far, bridge = (f"{site.link}{end}" for end in ("a", "b", "br"))
        ip(
            *(f"tuntap add {tap} mode tap" for tap in (near, far)),
            f"link add {bridge} up type bridge",
            f"link set {site.link} master {bridge}",
            f"link set {near} master {bridge} up",
            f"link set {far} master internet up",
        )
        hub = site.folder / "hub"
        background(self, f"sleep infinity | vde_switch --hub --tap {near} --sock {hub}")
        wait_until((hub / "ctl").exists)
        background(self, f"sleep infinity | wirefilter -v {hub}:tap://{far} -d {milliseconds}")


def background(stack, command, folder=None, log=subprocess.DEVNULL):
    """Run a command in a process group of its own, which ends with the stack."""
    files = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
    process = subprocess.Popen(["bash", "-c", command], cwd=folder, process_group=0, **files)

    def end():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    stack.callback(end)
    return process
