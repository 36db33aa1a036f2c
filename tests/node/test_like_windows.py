"""What Windows does differently with text, files and pipes, played on any system."""

import os
import socket
import subprocess
import sys
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import pytest

from peer import files
from peer.files import write_private
from tests.stream import plain
from tests.stream.interrupting import job_of, run


def test_pipes_get_utf8_whatever_the_code_page(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("size,label\n" + "1,良い\n2,zły\n" * 20, "utf-8")
    command = [sys.executable, "-m", "peer", "simulate", data, "--cycles=40"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert "良い" in done.stdout.decode()
    assert "良い" in done.stderr.decode()


def test_a_file_is_replaced_once_its_reader_has_closed_it(tmp_path, monkeypatch):
    path, replace, refusals = tmp_path / "model.json", Path.replace, [3]

    def refusing(draft, target):
        if refusals[0]:
            refusals[0] -= 1
            raise PermissionError(13, "Access is denied")
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(files, "_REPLACE_PAUSE_SECONDS", 0)
    write_private(path, b"first")
    refusals[0] = 10_000
    with pytest.raises(PermissionError, match=r"model\.json"):
        write_private(path, b"second")
    assert path.read_bytes() == b"first"


def test_a_stop_ends_a_silent_input_that_cannot_be_selected_on(tmp_path, monkeypatch):
    rows, labels = plain.halves(24_003)
    text = Path(plain.write_csv(tmp_path / "data.csv", rows, labels)).read_bytes()
    reader, writer = socket.socketpair()
    reader.settimeout(60)  # A run that waits for more fails, and does not hang.
    with reader, writer, reader.makefile("rb") as stream:
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=stream))
        Thread(target=writer.sendall, args=[text], daemon=True).start()
        model, _ = run(job_of("-"), stop_at=24_000)
    assert model.report.rows == len(rows)
