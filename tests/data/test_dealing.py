"""Holding out, dealing, the folder that init writes, and sharing a stream among workers."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

from peer.cli import gossiplearn
from peer.data import Config, Source, deal, load, open_feed, read_rows, write_cluster
from peer.errors import InputError
from peer.rows import Rows

MIXED = "id,age,member,joined,city,note,label\n" + "".join(
    f"{i},{i * 3 if i % 5 else ''},{i % 3 == 0},{i + 1}/1/2024,{'AB?'[i % 3]},"
    f"word {'x' * i},+{i % 2}\n"
    for i in range(30)
)
WIDE = "".join(f"{i % 2} {i + 1}:0.1 {i + 1}:2 {i * 9000 + 40}:1\n" for i in range(30))


def test_the_bundled_iris_is_scikit_learns_with_a_fifth_of_each_class_held_out():
    dataset, iris = load(), load_iris()
    rows = Rows.join([dataset.train, dataset.test])
    ours, theirs = np.c_[rows.dense, rows.y], np.c_[iris.data, iris.target]
    assert sorted(ours.tolist()) == sorted(theirs.tolist())
    assert np.bincount(dataset.test.y.astype(int)).tolist() == [10, 10, 10]
    assert load(seed=0).test.dense.tolist() == dataset.test.dense.tolist()
    assert load(seed=1).test.dense.tolist() != dataset.test.dense.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_eighteen_flowers_are_six_of_each(seed):
    holdings = deal(load(seed=seed), 18, 1, seed=seed)
    assert np.bincount(holdings.rows.y.astype(int)).tolist() == [6, 6, 6]


def test_dealing():
    dataset = load()
    assert len(deal(dataset)) == 120
    assert len(deal(dataset, rows_per_node=50)) == 2
    assert set(np.diff(deal(dataset, 7).bounds)) == {17, 18}
    by_label = deal(dataset, 3, split="by-label")
    assert [set(by_label[node].y) for node in range(3)] == [{0}, {1}, {2}]
    with pytest.raises(InputError, match="need 121 training rows"):
        deal(dataset, 121, 1)


def as_matrix(rows: Rows, width: int) -> np.ndarray:
    block = np.zeros((len(rows), width))
    np.add.at(block, (rows.sparse.row_of_entry, rows.sparse.indices), rows.sparse.values)
    return np.c_[rows.dense, block, rows.y]


@pytest.mark.parametrize("content", [MIXED, WIDE], ids=["mixed", "wide"])
def test_nodes_files_hold_the_rows_that_were_dealt(write, tmp_path, content):
    dataset = load(write(content))
    write_cluster(tmp_path / "c", dataset, 4, seed=3)
    config, holdings = Config.load(tmp_path / "c/cluster.toml"), deal(dataset, 4, seed=3)
    assert config == dataset.config
    expected = {f"nodes/{node}": holdings[node] for node in range(4)} | {"test": dataset.test}
    for name, rows in expected.items():
        found, width = read_rows(tmp_path / f"c/{name}.jsonl", config), config.shape.sparse
        np.testing.assert_allclose(as_matrix(found, width), as_matrix(rows, width), rtol=1e-6)


def test_init_says_what_it_chose_keeps_values_out_and_overwrites_nothing(write, tmp_path):
    call = ["init", str(write(MIXED)), "-o", str(tmp_path / "c")]
    result = CliRunner().invoke(gossiplearn, call)
    assert "Ignoring 'id': it looks like an ID" in result.stderr
    assert "xx" not in (tmp_path / "c/cluster.toml").read_text()
    key = (tmp_path / "c/cluster.key").read_bytes()
    again = CliRunner().invoke(gossiplearn, call)
    assert (again.exit_code, "already exists" in again.stderr) == (2, True)
    assert (tmp_path / "c/cluster.key").read_bytes() == key


def test_a_nodes_file_needs_no_heavy_library(tmp_path):
    write_cluster(tmp_path, load(), 1)
    (tmp_path / "long").write_text(f"1.{'0' * 60},2,3,4,setosa\n" * 70_000)
    script = (
        "import sys, peer.model; from peer.data import *;"
        "read_rows('nodes/0.jsonl', Config.load('cluster.toml')); load();"
        "assert len(read_rows('long', Config.load('cluster.toml'))) == 70_000;"
        "sys.exit('polars' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_workers_share_a_sorted_file_without_losing_a_row_or_a_class(write):
    path = write("".join(f"{i}.5,{i // 30_000}\n" for i in range(31_000)))
    shares = []
    for rank in range(3):
        with open_feed(Source(path)) as feed:
            assert feed.config.schema.classes == (0, 1)
            shares.append(Rows.join(list(feed.chunks(rank, 3))))
    assert sorted(Rows.join(shares).dense[:, 0]) == [i + 0.5 for i in range(31_000)]
    with open_feed(Source(path)) as feed:
        decode, piece = pickle.loads(pickle.dumps((feed.decode, next(feed.pieces))))
        assert decode(piece).dense[0, 0] == 0.5


def test_init_refuses_more_clusters_than_a_node_finds(tmp_path):
    call = ["init", "--learner", "kmeans", "--k", "1001", "-o", str(tmp_path / "c")]
    result = CliRunner().invoke(gossiplearn, call)
    assert result.exit_code == 2 and "1,000 clusters at most" in result.stderr
    assert not (tmp_path / "c").exists()
