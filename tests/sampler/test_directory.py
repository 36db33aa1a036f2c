import numpy as np
import pytest

from sampler import directory as module
from sampler.addresses import Address
from sampler.directory import HERE, Directory
from sampler.messages import NOBODY


@pytest.fixture
def directory():
    return Directory(Address("own", 1))


def test_ids_and_descriptions_are_inverses(directory):
    names = ["own:1", "own:1/2", "a:1", "a:1/7", "[::1]:2"]
    ids = directory.ids(names)
    assert ids[:2].tolist() == [0, 2]
    assert directory.describe(ids) == names


def test_a_collected_id_never_means_another_host(directory):
    kept, gone = directory.ids(["kept:1", "gone:1"])
    directory.collect(np.array([kept]))
    new = directory.ids(["new:1"])[0]
    assert directory.describe(np.array([kept, gone, new, NOBODY])) == ["kept:1", "new:1"]


def test_it_is_bounded(directory, monkeypatch):
    monkeypatch.setattr(module, "MAX_HOSTS", 3)
    assert directory.ids(["a:1", "b:1", "c:1/5"])[-1] == NOBODY
    assert (len(directory), directory.is_untidy) == (3, True)


def test_a_host_cannot_have_two_spellings(directory):
    with pytest.raises(ValueError, match="lower-case"):
        directory.slot("OWN:1")


def test_moving_takes_over_an_address(directory):
    earlier = directory.ids(["new:1"])
    directory.move(Address("new", 1))
    assert (directory.slot("new:1"), directory.describe(earlier)) == (HERE, [])
    assert directory.slot("own:1") != HERE
