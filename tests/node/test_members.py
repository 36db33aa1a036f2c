"""Named members and guests as whole nodes, on real sockets."""

import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from peer.cli import gossiplearn
from peer.config import Config
from peer.errors import InputError
from tests.waiting import until


def identity(path):
    return CliRunner().invoke(gossiplearn, ["identity", "-o", str(path)])


@pytest.fixture
def keys(folder):
    (folder / "cluster.key").unlink()
    return {name: identity(folder / name).stdout.strip() for name in ("ann", "bob", "cy")}


@pytest.fixture
def enlist(folder, iris):
    def enlist(members, name="cluster.toml"):
        (folder / name).write_text(replace(iris.config, members=members).dumps())
        return folder / name

    return enlist


def test_an_identity_is_private_and_is_never_overwritten(tmp_path):
    first, again = identity(tmp_path / "key"), identity(tmp_path / "key")
    assert first.stdout == again.stdout
    assert len(first.stdout) == 45
    assert (tmp_path / "key").stat().st_mode & 0o077 == 0
    (tmp_path / "other").write_text(first.stdout)
    assert identity(tmp_path / "other").exit_code == 2
    assert (tmp_path / "other").read_text() == first.stdout


async def test_members_learn_with_a_guest_and_go_on_without_it(start, ask, folder, keys, enlist):
    enlist(keys)
    ann = await start(0, identity=folder / "ann", nodes=5)
    bob = await start(1, ann, identity=folder / "bob")
    cy = await start(2, ann, identity=folder / "cy", listen="none", config=enlist(keys, "cy.toml"))
    await until(lambda: cy.nodes.ready(0) and cy.nodes.ages[0] > 20)
    await until(lambda: ann.status()["guests"] == ["cy"] and len(cy.peers()) == 2)
    await until(lambda: bob.peers() == [f"ann@{ann.service.address}"])
    assert (cy.status()["member"], cy.status()["address"]) == ("cy", None)
    assert keys["ann"] not in json.dumps((await ask(ann, "/model"))[1])
    assert not any(node.nodes.spoiled for node in (ann, bob, cy))

    nodes = ann.nodes
    enlist({"ann": keys["ann"], "bob": keys["bob"]})
    await until(lambda: not cy.status()["ready"])
    status, reply = await ask(cy, "/readyz")
    assert (status, "no member" in reply["error"]) == (503, True)
    assert (ann.nodes, ann.status()["members"]) == (nodes, ["ann", "bob"])

    enlist(keys)
    await until(lambda: cy.status()["ready"])
    enlist({"ann": keys["ann"]}, "cy.toml")
    await until(lambda: "its own list" in (cy.status()["removed"] or ""))


async def test_a_restarted_member_finds_the_others_from_its_state(start, folder, keys, enlist):
    enlist(keys)
    ann = await start(0, identity=folder / "ann")
    bob = await start(1, ann, identity=folder / "bob", state=folder / "state")
    await until(bob.peers)
    await bob.__aexit__()
    bob = await start(1, identity=folder / "bob", state=folder / "state")
    await until(lambda: ann.peers() == [f"bob@{bob.service.address}"])


async def test_a_wrong_start_names_its_cause(start, folder, keys, enlist):
    with pytest.raises(InputError, match="has none"):
        await start(0, identity=folder / "ann")
    enlist({"bob": keys["bob"]})
    for options, cause in [
        ({}, "give --identity"),
        ({"identity": folder / "ann"}, "ann is not a member"),
        ({"identity": folder / "cluster.toml"}, "not a file that"),
        ({"listen": "none"}, "give --join"),
    ]:
        with pytest.raises(InputError, match=cause):
            await start(0, **options)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({}, "must have 1 to"),
        ({"a@b": "A" * 43 + "="}, "is no name"),
        ({"ann": "short"}, "key of ann is not the line"),
        ({"ann": 5}, "key of ann is not the line"),
        ({"ann": "A" * 43 + "="}, "no public key"),
    ],
)
def test_a_bad_list_names_its_cause(iris, members, cause):
    with pytest.raises(InputError, match=cause):
        Config.from_dict(iris.config.to_dict() | {"members": members})
