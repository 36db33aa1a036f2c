"""Nothing learnt is lost: signals, checkpoints, and saves at intervals."""

import bz2
import gzip
import json
import lzma
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from peer.errors import InputError
from peer.model import load_model
from peer.stream import local
from peer.stream.snapshot import pack, unpack
from peer.stream.stopping import Stop
from peer.stream.team import Team
from tests.stream import plain
from tests.stream.interrupting import Watcher, job_of, run

ROWS = 12_003
X, Y = plain.halves(24_003)  # More than the head of a pipe.
LEARNERS = [
    {"learner": "svm"},
    {"learner": "regression"},
    {"learner": "pegasos"},
    {"learner": "tests.stream.own:Perceptron", "window": 500, "slide": 500},
    {"learner": "kmeans", "k": 300},
    {"learner": "kmeans", "k": 9, "exact": True},
]


@pytest.fixture(autouse=True)
def save_at_every_chance(monkeypatch):
    monkeypatch.setattr(local, "SAVING_SHARE", np.inf)


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    order = np.argsort(Y[:ROWS], kind="stable")  # So that the sample matters too.
    return plain.write_csv(tmp_path_factory.mktemp("data") / "train.csv", X[order], Y[order])


@pytest.mark.parametrize("options", LEARNERS, ids=str)
def test_a_run_that_is_stopped_and_then_killed_ends_as_an_unbroken_one(train, tmp_path, options):
    options = {"window": 100, "slide": 30} | options
    unbroken, _ = run(job_of(train, **options))
    job = job_of(train, save=tmp_path / "model.json", checkpoint=tmp_path / "kept", **options)
    job = replace(job, config=unbroken.config)  # Inferring it takes longer than learning.
    stopped, _ = run(replace(job, save_every=60), stop_at=3000)
    assert 3000 <= stopped.report.rows < 6000
    assert (tmp_path / "model.json").read_bytes() == stopped.dumps()
    assert run(job, kill_at=6000)[1][0] == stopped.report.rows
    for least in (4000, ROWS):  # A run that has ended has nothing left to learn.
        model, counts = run(replace(job, save_every=60))
        assert counts[0] >= least
        assert model.dumps() == unbroken.dumps()
        assert model.report == replace(
            unbroken.report, rows_per_second=model.report.rows_per_second
        )


def test_the_checkpoint_of_another_run_is_refused_and_kept(tmp_path):
    data, kept = tmp_path / "data.csv", tmp_path / "kept"
    plain.write_csv(data, X[:500], Y[:500])
    run(job_of(data, checkpoint=kept))
    (file,) = kept.iterdir()
    before = file.read_bytes()
    with pytest.raises(InputError, match="differs in --window"):
        run(job_of(data, checkpoint=kept, window=7))
    plain.write_csv(data, X[499::-1], Y[499::-1])
    with pytest.raises(InputError, match="differs in the content of DATA"):
        run(job_of(data, checkpoint=kept))
    assert file.read_bytes() == before
    file.write_bytes(before[:-1])
    with pytest.raises(InputError, match="is damaged"):
        run(job_of(data, checkpoint=kept))


def test_a_folder_of_parts_is_counted_once_too(tmp_path):
    (parts := tmp_path / "parts").mkdir()
    for part in range(2):
        plain.write_csv(parts / f"{part}.csv", X[part::2], Y[part::2])
    job = job_of(parts, checkpoint=tmp_path / "kept")
    assert run(job, stop_at=2000)[0].report.rows < len(X) / 2
    assert run(replace(job, save_every=60))[0].dumps() == run(job_of(parts))[0].dumps()


def test_a_stop_cuts_a_compressed_pipe_short(tmp_path):
    text = Path(plain.write_csv(tmp_path / "data.csv", X, Y)).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    held_open = os.open(pipe, os.O_RDWR)
    threading.Thread(
        target=pipe.write_bytes, args=[gzip.compress(text, 1)[:-99]], daemon=True
    ).start()
    model, _ = run(job_of(pipe, save=tmp_path / "model.json"), stop_at=1)
    os.close(held_open)
    assert model.report.rows >= 20_000
    assert (tmp_path / "model.json").read_bytes() == model.dumps()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_stop_loses_no_row_of_a_whole_compressed_pipe_that_stays_open(tmp_path, compress):
    text = Path(plain.write_csv(tmp_path / "data.csv", X[:300], Y[:300])).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    held_open, stop = os.open(pipe, os.O_RDWR), Stop()
    pipe.write_bytes(compress(text))
    stop.asked = True
    model = local.run(job_of(pipe), Team(), stop, Watcher(lambda rows: None))
    os.close(held_open)
    assert model.report.rows == 300


def test_a_closed_standard_input_is_named(monkeypatch):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(InputError, match="standard input: it is closed"):
        run(job_of("-"))


def test_a_silent_pipe_is_saved_meanwhile_and_goes_on_from_its_checkpoint(tmp_path):
    text = Path(plain.write_csv(tmp_path / "data.csv", X, Y)).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    saved, stop = tmp_path / "model.json", Stop()
    job = job_of(pipe, save=saved, checkpoint=tmp_path / "kept")

    deadline = time.monotonic() + 60

    def stop_once_saved(rows):  # The last piece is not full, and must not wait for more.
        assert time.monotonic() < deadline
        stop.asked = rows == 24_000 and saved.exists() and bool(load_model(saved))

    held_open = os.open(pipe, os.O_RDWR)
    threading.Thread(target=pipe.write_bytes, args=[text], daemon=True).start()
    first = local.run(job, Team(), stop, Watcher(stop_once_saved)).report.rows
    os.close(held_open)
    assert first == len(X)

    os.mkfifo(pipe := tmp_path / "another")
    ones = b"".join(line for line in text.splitlines(True)[:100] if line.endswith(b",1\n"))
    threading.Thread(target=pipe.write_bytes, args=[ones], daemon=True).start()
    model, _ = run(job_of(pipe, checkpoint=tmp_path / "kept"))
    assert model.report.rows == first + ones.count(b"\n")
    assert np.mean(model.predict(X) != Y) < 0.06


def test_a_signal_loses_no_row_of_a_named_pipe_though_nobody_reads_standard_error(train, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    words = [sys.executable, "-m", "peer", "stream", pipe, "--json", "--save", tmp_path / "m.json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stderr.close()
        with pipe.open("wb", 0) as writer:
            writer.write(Path(train).read_bytes() + b"0.1,0.2,half a li")
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 0
        found = json.loads(process.stdout.read())
    assert (found["rows"], found["stopped"]) == (ROWS, True)
    assert np.mean(load_model(tmp_path / "m.json").predict(X) != Y) < 0.05


@settings(derandomize=True, max_examples=50, deadline=None)
@given(arrays.arrays(st.sampled_from(["f4", "f8", "i4", "i8"]), arrays.array_shapes(min_side=0)))
def test_arrays_are_packed_exactly(array):
    back = unpack(pack({"array": array.T}))["array"]
    np.testing.assert_array_equal(back, array.T, strict=True)
    assert back.flags.writeable
