"""The ports on which tests, checks and benchmarks start their processes."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.live import free_ports
from tests.manual import ROOT


def test_they_are_consecutive_and_no_outgoing_connection_gets_one():
    first, *rest = free_ports(4)
    assert rest == [first + 1, first + 2, first + 3]
    assert rest[-1] < int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])


def test_none_is_given_twice_even_to_another_process():
    ours = free_ports(3) + free_ports(3)
    script = "from benchmarks.live import free_ports; print(free_ports(3))"
    theirs = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT))
    assert len({*ours, *theirs}) == 9
