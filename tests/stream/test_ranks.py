"""Real MPI jobs of 2 and 4 ranks."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from peer.rows import Rows, Shape
from peer.stream import learn_stream
from tests.manual import ROOT
from tests.stream import own, plain
from tests.stream.interrupting import job_of

MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
LENGTHS = {2: [303, 47], 4: [0, 303, 3, 120]}
SLIDING = {"window": 10, "slide": 5}
X, Y = plain.halves(24_001)


def mpiexec(ranks, *words, **options):
    words = [MPIEXEC, "-n", ranks, sys.executable, *words]
    return subprocess.run(list(map(str, words)), capture_output=True, timeout=150, **options)


def split(x, y, lengths):
    ends = np.cumsum(lengths)
    return list(zip(np.split(x, ends)[:-1], np.split(y, ends)[:-1], strict=True))


@pytest.fixture(scope="module", params=[2, 4])
def job(request, tmp_path_factory):
    ranks, folder = request.param, tmp_path_factory.mktemp("job")
    uneven = split(X, Y, LENGTHS[ranks])
    by_label = split(X[np.argsort(Y)], np.sort(Y), [len(Y) // ranks] * ranks)
    by_blob = split(*plain.blobs(2000), [18_000 // ranks] * ranks)
    whole = plain.write_csv(folder / "whole.csv", X, Y)
    for rank, share in enumerate(uneven):
        plain.write_csv(folder / f"part-{rank}.csv", *share)
        plain.write_csv(folder / f"bad-{rank}.csv", X[:22_000], Y[:22_000])
    with (folder / "bad-1.csv").open("a") as file:
        file.write("1,2,oops,4,5,1\n")
    svm = SLIDING | {"exact": True, "alpha": 0.05, "cost": 3.0, "passes": 2}
    kmeans = {"learner": "kmeans", "k": 9}
    cases = {
        "svm": (uneven, svm),
        "svm, seldom": (uneven, svm | {"sync_every": 7}),
        "kmeans": (uneven, kmeans | SLIDING | {"exact": True}),
        "by label": (by_label, {"window": 100}),
        "own gradient": (
            split(X, Y, [1500] * ranks),
            {"learner": "tests.stream.own:Network", "window": 100},
        ),
        "own update": (
            split(X, Y, [1500] * ranks),
            {"learner": "tests.stream.own:Perceptron", "window": 100},
        ),
        "by blob": (by_blob, kmeans | {"window": 100}),
        "by blob, seldom": (by_blob, kmeans | {"sync_every": 1000}),
        "one file": [whole, "--test", whole, "--window", "64", "--json"],
        "own files": [str(folder / "part-{rank}.csv"), "--json"],
        "bad row": [str(folder / "bad-{rank}.csv")],
        "svm, broken": job_of(whole, checkpoint=folder / "svm", window=100, sync_every=3),
        "kmeans, broken": job_of(whole, checkpoint=folder / "kmeans", window=100, **kmeans),
        "bad test": [whole, "--test", str(folder / "missing.csv")],
    }
    (folder / "cases").write_bytes(pickle.dumps(cases))
    for options in (svm, {}, cases["own gradient"][1], kmeans, kmeans | {"exact": True}):
        learn_stream(X[:50], Y[:50], **options)  # Compile once here, and not on every rank.
    done = mpiexec(ranks, "-m", "mpi4py", "-m", "tests.stream.rank", folder, cwd=ROOT)
    assert done.returncode == 0, done.stderr.decode()
    results = [pickle.loads((folder / f"results-{r}").read_bytes()) for r in range(ranks)]
    return SimpleNamespace(ranks=ranks, uneven=uneven, results=results)


def agreed(job, case):
    """The model and report, which every rank must have."""
    (published, report), *others = (results[case] for results in job.results)
    for other in others:
        np.testing.assert_equal(other, (published, report))
    return {name: array[0] for name, array in published.items()}, report


@pytest.mark.parametrize(("case", "every"), [("svm", 1), ("svm, seldom", 7)])
def test_the_all_reduce_averages_the_published_svm(job, case, every):
    model, report = agreed(job, case)
    expected = plain.svm(job.uneven, 10, 5, 2, 0.05, 3.0, every)
    np.testing.assert_allclose(model["weights"][0], expected, rtol=1e-6)
    assert report.rows == sum(LENGTHS[job.ranks])
    assert report.windows == sum(len(plain.windows(n, 10, 5)) for n in LENGTHS[job.ranks])


def test_the_all_reduce_counts_each_kmeans_row_once(job):
    expected = plain.kmeans([x for x, _ in job.uneven], 9, 10, 5)
    np.testing.assert_allclose(agreed(job, "kmeans")[0]["centroids"], expected, atol=1e-12)


def test_ranks_may_see_one_label_each(job):
    model, _ = agreed(job, "by label")
    scores = (X - model["mean"]) / model["scale"] @ model["weights"][0, :-1] + model["weights"][
        0, -1
    ]
    assert np.mean(np.sign(scores) != Y) < 0.047


@pytest.mark.parametrize(
    ("case", "name"), [("own gradient", "Network"), ("own update", "Perceptron")]
)
def test_ranks_agree_on_a_learner_of_the_users_own(job, case, name):
    published = {name: array[None] for name, array in agreed(job, case)[0].items()}
    labels = getattr(own, name)(Shape(5, 0, 2)).answer(published, Rows.of(X))["label"]
    assert np.mean(labels != (Y > 0)) < 0.06


@pytest.mark.parametrize("case", ["by blob", "by blob, seldom"])
def test_ranks_may_see_different_clusters(job, case):
    model, report = agreed(job, case)
    found = plain.inertia(plain.blobs(2000)[0], model["centroids"])
    assert found < 2.1 * 18_000
    assert report.loss == pytest.approx(found, rel=0.1)


def test_every_row_of_a_file_is_learnt_and_rank_0_alone_reports(job):
    (status, output, _), *others = (results["one file"] for results in job.results)
    found = json.loads(output)
    assert (status, found["rows"], found["ranks"]) == (0, len(X), job.ranks)
    assert found["error"] < 0.047
    assert others == [(0, "", "")] * (job.ranks - 1)


@pytest.mark.parametrize("case", ["svm, broken", "kmeans, broken"])
def test_ranks_go_on_from_a_checkpoint_to_the_unbroken_runs_model(job, case):
    ((stopped, resumed_from, rows, same),) = {results[case] for results in job.results}
    assert 2000 <= stopped < resumed_from < rows == len(X)
    assert same


def test_files_of_their_own_may_be_short_or_empty(job):
    assert json.loads(job.results[0]["own files"][1])["rows"] == sum(LENGTHS[job.ranks])


@pytest.mark.parametrize(
    ("case", "message"), [("bad row", "bad-1.csv, line 22001"), ("bad test", "missing.csv")]
)
def test_bad_input_on_one_rank_stops_all_with_one_message(job, case, message):
    (status, _, said), *others = (results[case] for results in job.results)
    assert status == 2 and message in said
    assert others == [(2, "", "")] * (job.ranks - 1)


def test_a_pipe_is_dealt_out_by_rank_0(tmp_path):
    # MPICH's launcher gives up on more than 64 KB that are not read at once.
    data = Path(plain.write_csv(tmp_path / "data.csv", X[:1201], Y[:1201])).read_bytes()
    done = mpiexec(2, "-m", "peer", "stream", "-", "--window", 10, "--json", input=data)
    found = json.loads(done.stdout)
    assert (found["rows"], found["ranks"]) == (1201, 2) and found["error"] < 0.1


def test_a_crash_on_one_rank_ends_the_job():
    script = (
        "from peer.stream.team import launched_team\n"
        "with launched_team() as team: team.gather(1 / team.rank)"
    )
    done = mpiexec(2, "-c", script)
    assert done.returncode and b"ZeroDivisionError" in done.stderr


@pytest.mark.parametrize(
    ("marks", "status"),
    [
        ({"SLURM_NTASKS": "2", "SLURM_PROCID": "0", "SLURM_STEP_ID": "0"}, 1),  # Plain srun.
        ({"SLURM_NTASKS": "2", "SLURM_PROCID": "0"}, 0),  # The one process of a batch script.
        ({"OMPI_COMM_WORLD_SIZE": "2"}, 1),  # Open MPI's launcher, and MPICH's library.
    ],
)
def test_tasks_that_form_no_team_stop(marks, status):
    script = "from peer.stream.team import launched_team\nwith launched_team(): pass"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | marks, capture_output=True
    )
    assert done.returncode == status
    assert (b"cannot see each other" in done.stderr) == bool(status)
