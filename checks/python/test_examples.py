import subprocess
import sys

import pytest

from tests.manual import ROOT


@pytest.mark.parametrize(
    ("name", "printed"),
    [("study", "drop 0.0: error 0.0"), ("service", "setosa"), ("ship", "leaves stays")],
)
def test_it_runs(name, printed, tmp_path):
    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    if name == "service":
        python("-m", "peer", "init", "--nodes", "1")
    assert printed in python(ROOT / "examples" / f"{name}.py")
