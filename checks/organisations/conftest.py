import pytest

from checks.organisations.internet import Internet


@pytest.fixture
def internet(own_network, tmp_path):
    """No node may log a traceback."""
    with Internet(tmp_path) as internet:
        yield internet
    for log in tmp_path.glob("*/log"):
        assert "Traceback" not in log.read_text()
