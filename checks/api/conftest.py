import numpy as np
import pytest

from peer.data import load


@pytest.fixture
def mixed(tmp_path):
    """Loads a generated table that has every kind of column."""

    def mixed(**options):
        rng = np.random.default_rng(0)
        words = ["win", "prize", "see", "you", "soon", "claim", "lunch", "today"]
        rows = [
            f"{rng.normal(i % 3):.3f},{rng.choice(['yes', 'no'])},2024-01-{rng.integers(1, 29):02},"
            f"{rng.choice(['red', 'blue'])},{' '.join(rng.choice(words, 6))},{i % 3}"
            for i in range(300)
        ]
        (tmp_path / "mixed.csv").write_text("\n".join(["size,member,day,colour,note,y", *rows]))
        return load(tmp_path / "mixed.csv", text=["note"], **options)

    return mixed
