import re
from dataclasses import replace
from pathlib import Path

import pytest

from peer.data import Column, Config, Kind, Schema, new_key, read_keys, write_keys
from peer.errors import InputError

SHORTEST = 'name = "a"\nclasses = [0, 1]\n[columns]\nage = "number"\n'


def test_hostile_names_survive_a_round_trip(write):
    columns = (
        Column('a"\n[x]\\\x7f é😀', bounds=(0.0, 1e30)),
        Column("when", Kind.DATE, date_order="dmy", bounds=(0.0, 19_000.5)),
        Column("note", Kind.TEXT),
    )
    config = Config(
        "a", Schema(columns, classes=(1, 2.5, True, '"\n'), hash_width=64), merge="none"
    )
    assert Config.load(write(config.dumps())) == config


def test_the_documented_example_loads(write):
    page = Path(__file__).parents[2] / "docs" / "configuration.md"
    example = re.search(r"```toml\n(.*?)```", page.read_text("utf-8"), re.DOTALL)[1]
    assert Config.load(write("\ufeff" + example)).make_learner().shape.outputs == 2


def test_the_fingerprint_follows_what_a_model_means(write):
    config = Config.load(write(SHORTEST))
    same = SHORTEST.replace('"number"', '{ bounds = [0, 9] }\nid = "ignore"').replace("1]", "1.0]")
    assert (
        replace(Config.load(write(same)), name="b", generation=3).fingerprint == config.fingerprint
    )
    others = [SHORTEST.replace(*change) for change in [("age", "size"), ("0, 1", "1, 0")]]
    others += ['learner = "logistic"\n' + SHORTEST, 'merge = "none"\n' + SHORTEST]
    assert config.fingerprint not in [Config.load(write(text)).fingerprint for text in others]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2\nnovelty = 1\n" + SHORTEST, "version 2"),
        ("lerner = 1\n" + SHORTEST, "'lerner' is no setting"),
        ('k = "3"\n' + SHORTEST, "k must be a whole number"),
        ("k = 3\n" + SHORTEST, "kmeans alone"),
        (SHORTEST + "generation = 2\n", r"above \[columns\]"),
        (SHORTEST + 'b = "float"\n', "column 'b': 'float' is no kind"),
        (SHORTEST + "b = { bounds = [2, 1] }\n", "bounds must be"),
        (SHORTEST + 'AGE = "text"\n', "two columns"),
        ("hash_width = 0\n" + SHORTEST + 'b = "text"\n', "hash_width must be"),
        (SHORTEST.replace("0, 1", '1, "1.0"'), "a label twice"),
        (SHORTEST.replace("0, 1", "1"), "classes must list"),
        (SHORTEST.replace("0, 1", "0, [1]"), "cannot be a class"),
        (SHORTEST.replace("number", "ignore"), "no column to learn from"),
        ("name = \n", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(write, text, message):
    with pytest.raises(InputError, match=message):
        Config.load(write(text))


def test_keys_are_kept_in_order_for_their_owner_alone(write):
    path, keys = write("older"), [new_key(), new_key()]
    write_keys(path, keys)
    assert read_keys(path) == keys
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("text", "message"), [("\n", "no key"), ("\nsecret\n", "line 2")])
def test_a_bad_key_is_refused_without_being_shown(write, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read_keys(write(text))
    assert "secret" not in str(caught.value)
