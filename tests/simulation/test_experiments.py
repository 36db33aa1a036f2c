"""Splits, topologies, seeds and baselines."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from peer import InputError
from peer.cli import gossiplearn
from peer.data import deal, load
from peer.simulation.experiment import Experiment
from peer.simulation.topology import FixedViews, edges_of

IRIS = load()


def call(*arguments):
    return CliRunner().invoke(gossiplearn, list(map(str, arguments)))


@pytest.fixture
def wards(tmp_path):
    sites = ["north"] * 30 + ["South", "south "] * 10 + [""] * 10
    lines = [f"{site},{row % 7 / 2},{row % 4},{'ab'[row % 2]}" for row, site in enumerate(sites)]
    (tmp_path / "wards.csv").write_text("\n".join(["site,dose,floor,label", *lines]))
    return tmp_path / "wards.csv"


def test_a_smaller_alpha_gives_each_site_fewer_classes():
    def purity(alpha):
        holdings = deal(IRIS, 6, split=f"dirichlet:{alpha}")
        assert sorted(holdings.rows.dense.tolist()) == sorted(IRIS.train.dense.tolist())
        assert np.diff(holdings.bounds).min() > 0
        return sum(np.bincount(holdings[n].y.astype(int)).max() for n in range(6)) / 120

    assert purity(0.02) > 0.65 > 0.55 > purity(100)


def test_a_column_gives_a_site_for_each_value(wards, tmp_path):
    dataset = load(wards, test=wards)
    assert sorted(np.diff(deal(dataset, split="column:Site").bounds)) == [10, 20, 30]
    floors = deal(dataset, split="column:floor")
    assert [set(floors[n].dense[:, 1]) for n in range(len(floors))] == [{0}, {1}, {2}, {3}]
    call("init", wards, "--split", "column:site", "-o", tmp_path / "out")
    assert len(list((tmp_path / "out" / "nodes").iterdir())) == 3


@pytest.mark.parametrize(("count", "degree"), [(3, 2), (10, 3), (10, 9), (51, 6)])
def test_a_regular_graph_is_regular(count, degree):
    rng = np.random.default_rng(0)
    views = FixedViews(count, edges_of(f"regular:{degree}", count, rng), rng)
    assert set(views.sizes(np.arange(count))) == {degree}


def test_on_a_fixed_graph_only_neighbours_talk_and_all_learn(tmp_path, monkeypatch):
    (tmp_path / "path").write_text("# A path\n0 1\n1,2\n2 3 {}\n\n3 4\n4 5\n")
    experiment = Experiment(IRIS, nodes=6, split="by-label", topology=tmp_path / "path")
    hops, deliver = set(), experiment.nodes.deliver

    def spy(messages):
        hops.update(np.abs(messages.senders - messages.receivers).tolist())
        return deliver(messages)

    monkeypatch.setattr(experiment.nodes, "deliver", spy)
    assert experiment.run([40]).curve[-1]["error"] < 0.5  # Alone, a site errs on two in three.
    assert hops == {0, 1}


def test_seeds_give_the_mean_and_spread_of_their_runs(wards):
    run = "simulate", wards, "--test", wards, "--learner=pegasos", "--cycles=2", "--nodes=4"

    def last(*more):
        return json.loads(call(*run, "--json", *more).stdout)["curve"][-1]

    errors, both = [last("--seed", seed)["error"] for seed in (3, 4)], last("--seed=3", "--seeds=2")
    assert errors[0] != errors[1]
    assert both["error"] == pytest.approx(np.mean(errors))
    assert both["error_std"] == pytest.approx(np.std(errors, ddof=1))
    assert f"{both['error']:.4f}±" in call(*run, "--seed=3", "--seeds=2").stdout


def test_baselines_show_what_sharing_gains_and_leave_the_run_alone():
    def last(**options):
        return Experiment(IRIS, nodes=3, split="by-label", **options).run([25]).curve[-1]

    point = last(baselines=True)
    assert point["alone_error"] > 0.6
    assert max(point["central_error"], point["fedavg_error"]) < 0.3
    assert "central_pegasos_error" not in point
    assert last().items() < point.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "dirichlet:0", "nodes": 3}, "needs an α"),
        ({"split": "dirichlet:1"}, "give --nodes"),
        ({"split": "column:nothing"}, "no column 'nothing'"),
        ({"split": "column:species", "nodes": 3}, "leave out --nodes"),
        ({"split": "sorted"}, "dirichlet:ALPHA"),
        ({"topology": "regular:3", "nodes": 5}, "even"),
        ({"topology": "star"}, "not ring, regular:K or a file"),
        ({"topology": __file__}, "line 1: an edge is"),
    ],
)
def test_a_wrong_design_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        Experiment(IRIS, **options)
