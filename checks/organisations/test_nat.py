"""Named members behind masquerading NAT. Each holds other classes, so none can be left out."""

import time

import numpy as np
import pytest

from benchmarks.live import wait_until
from checks.organisations.internet import ip
from peer.config import new_key
from peer.config.members import identity_text
from peer.data import load, write_cluster
from sampler.members import public_key_of, spell
from tests.networks import blobs

CLASSES, CYCLES = 8, 100


@pytest.fixture
def launch(tmp_path):
    rows = blobs(6000, columns=10, classes=CLASSES, gap=4.5)
    np.savetxt(tmp_path / "all.csv", np.column_stack([rows.dense, rows.y]), "%.6g", ",")
    dataset = load(tmp_path / "all.csv")

    def launch(sites, period, guests):
        """The first site is the join address. `guests` are told that they cannot be dialled."""
        folder = tmp_path / f"cluster-{sites[0].address}"
        write_cluster(folder, dataset, len(sites), None, "by-label")
        with (folder / "cluster.toml").open("a") as config:
            print("[members]", file=config)
            for site in sites:
                (site.folder / "key").write_text(identity_text(key := new_key()))
                print(f'{site.folder.name} = "{spell(public_key_of(key))}"', file=config)
        for number, site in enumerate(sites):
            site.start(
                f"gossiplearn node --config {folder}/cluster.toml --identity key --period {period}"
                f" --join {sites[0].address} --test {folder}/test.jsonl"
                f" --data {folder}/nodes/{number}.jsonl {'--listen none' * (site in guests)}"
            )
        wait_until(lambda: all(site.status() for site in sites))

    return launch


def error(sites):
    return np.mean([site.status().get("test_voted_error", 1) for site in sites])


def curve(sites, cycles):
    """The mean error by cycle, counted from when all were up."""
    began, points = sites[0].status()["cycles"], {}
    while (cycle := sites[0].status()["cycles"] - began) <= cycles:
        points[cycle] = error(sites)
        time.sleep(0.2)
    return points


def test_eight_sites_of_which_two_can_be_dialled_learn_like_eight_open_ones(internet, launch):
    open_ = [internet.site(f"open{n}", n) for n in range(1, 9)]
    launch(open_, 0.15, guests=[])
    reference = curve(open_, CYCLES)
    for site in open_:
        site.process.kill()

    sites = [internet.site(f"site{n}", n, behind_nat=n > 12) for n in range(11, 19)]
    launch(sites, 0.15, guests=sites[2:6])  # The last two have to find out.
    found = curve(sites, 2 * CYCLES)

    goal = np.mean([error for cycle, error in reference.items() if cycle > 0.8 * CYCLES]) + 0.01
    needed = [min(c for c, e in each.items() if e <= goal) for each in (reference, found)]
    print(f"Within a point of {goal - 0.01:.3f} after {needed} cycles; at last {error(sites):.3f}")
    assert goal < 0.2
    assert np.mean([error for cycle, error in found.items() if cycle > 1.6 * CYCLES]) <= goal
    for site in sites[2:]:
        assert site.status()["dials_only"]
        assert site.messages("gradient-share", "sent") >= CYCLES
        assert site.messages("gradient", "received") >= CYCLES
    assert "Nobody can dial this node at 192.168.0.2:7946" in sites[-1].log.read_text()
    assert sites[0].status()["view"] == [f"site12@{sites[1].address}:7946"]
    assert len(sites[0].status()["guests"]) == 6


def test_a_round_trip_of_300_ms_and_a_link_that_is_down_for_a_minute(internet, launch):
    sites = [internet.site(f"site{n}", n, behind_nat=n == 3) for n in (1, 2, 3)]
    far = sites[2]
    internet.delay(far, 160)  # The delay line can be early by a millisecond.
    launch(sites, 0.25, guests=[far])
    wait_until(lambda: error(sites) < 0.2 and all(site.is_ready() for site in sites))
    url = f"http://{sites[0].address}:7946/"
    assert float(far.run(f"curl -s --noproxy '*' -o /dev/null -w %{{time_connect}} {url}")) >= 0.3

    ip(f"link set {far.link} down")
    end = time.monotonic() + 60
    while time.monotonic() < end:
        assert all(site.is_ready() for site in sites)
        time.sleep(1)
    assert far.status()["view"] == []

    ip(f"link set {far.link} up")
    given, began = far.messages("gradient-share", "sent"), time.monotonic()
    wait_until(lambda: far.messages("gradient-share", "sent") >= given + 10, 40)
    wait_until(lambda: error(sites) < 0.2, 60)
    print(f"Back at {error(sites):.3f} after {time.monotonic() - began:.0f} s")
