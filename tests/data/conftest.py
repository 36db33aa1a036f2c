from collections.abc import Callable
from pathlib import Path

import pytest

from peer.data import Reading, Source, open_feed
from peer.rows import Rows


@pytest.fixture
def write(tmp_path: Path) -> Callable[..., Path]:
    """Writes text or bytes to a file, exactly as given."""

    def write(content: str | bytes, name: str = "data") -> Path:
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """The inferred config and all the rows, in order, of a file with this content."""

    def read(content: str | bytes, learner: str = "svm", k: int | None = None, **options):
        told = {name: options.pop(name) for name in vars(Reading()) if name in options}
        source = Source(write(content), reading=Reading(**told), **options)
        with open_feed(source, learner, k) as feed:
            return feed.config, Rows.join(list(feed.chunks()))

    return read
