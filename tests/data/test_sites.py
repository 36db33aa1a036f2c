"""Sites with exports of their own: categories, [site], `check`, and the page that shows them."""

import csv
import json
import re
import shlex
import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import aiohttp
import numpy as np
import pytest
from click.testing import CliRunner

from peer.cli import gossiplearn
from peer.daemon import process
from peer.daemon.node import Node
from peer.data import Config, load, parse_rows, read_rows
from peer.errors import InputError
from peer.model import Model
from tests.manual import section
from tests.waiting import until

PEOPLE = "sex,note,y\n" + "".join(
    f"{['male', 'female'][i % 2]},seen on ward {'abcdefg'[i % 7] * (i + 1)},{i % 2}\n"
    for i in range(40)
)
SHARED = """name = "a"
classes = ["no", "yes"]
[columns]
age = "number"
sex = { kind = "category", values = ["male", "female"] }
y = "label"
"""


def run(*arguments):
    return CliRunner().invoke(gossiplearn, list(map(str, arguments)))


def test_an_unseen_category_takes_no_slot_that_training_used(write):
    dataset = load(write(PEOPLE + "other,seen once,1\n"), test=write(PEOPLE, "test"))
    schema = Config.load(write(dataset.config.dumps())).schema
    unseen = schema.encode([{"sex": f"U{i}"} for i in range(2000)]).sparse.indices
    assert set(unseen).isdisjoint(dataset.train.sparse.indices)
    assert len(set(unseen)) == 64  # Another site's categories can still be learnt apart.


def test_a_shared_config_tells_nothing_of_a_rare_category(write, tmp_path):
    texts = []
    for rare in ("Smith", "Jones"):
        run("init", write(PEOPLE + f"{rare},a b,1\n" * 4), "--name", "a", "-o", tmp_path / rare)
        texts.append((tmp_path / rare / "cluster.toml").read_text())
    assert texts[0] == texts[1]
    assert (
        "male" not in texts[0] and len(Config.load(write(texts[0])).schema.features[0].hashes) == 2
    )


def test_the_listed_categories_are_part_of_the_fingerprint_but_their_form_is_not(write):
    config = Config.load(write(SHARED))
    hashes = " ".join(f"{hashed:08x}" for hashed in config.schema.features[1].listed)
    hashed = SHARED.replace('values = ["male", "female"]', f'hashes = "{hashes}"')
    assert Config.load(write(hashed)).fingerprint == config.fingerprint
    assert Config.load(write(SHARED.replace('"male"', '"m"'))).fingerprint != config.fingerprint


def test_classes_are_the_same_whichever_site_writes_them(write):
    def classes(labels, declared):
        content = "a,y\n" + "".join(f"1.5,{label}\n" for label in labels)
        return load(write(content), classes=declared).config.schema.classes

    assert classes(["10", "10"], ["9", "10"]) == classes(["9", "9"], ["10"]) == (9, 10)
    assert classes(["ILL", "ILL"], ["well", "ill"]) == ("ill", "well")


def test_a_sites_names_and_spellings_give_the_shared_rows(write):
    shared = Config.load(write(SHARED))
    site = Config.load(write(SHARED + """[site.columns]
        age = { name = "sex" }
        sex = { name = "age", spellings = { 1 = "male", 2 = "female" } }
        y = { name = "Ja?", spellings = { ja = "yes", nein = "no" } }"""))  # fmt: skip
    assert site.fingerprint == shared.fingerprint
    assert Config.from_dict(site.to_dict()) == site
    expected = shared.schema.encode([[40, "female"]], ["yes"])
    for rows in (
        read_rows(write("age,sex,Ja?\n2,40,JA\n"), site),
        read_rows(write('{"age": 2, "sex": 40, "Ja?": "ja"}'), site),
        parse_rows(site.schema, [b'{"x": {"age": 2.0, "sex": 40}, "y": "ja"}']),
    ):
        assert (rows.dense.tolist(), rows.y.tolist()) == ([[40]], [1])
        assert rows.sparse.indices.tolist() == expected.sparse.indices.tolist()


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ('height = { name = "h" }', "'height', which .columns. lacks"),
        ('age = { kind = "text" }', "'kind' is no setting"),
        ('sex = { values = ["x"] }', "'values' is no setting"),
        ('sex = { decimal = "," }', "does not go with the kind category"),
        ('age = { name = "a" }\nsex = { name = "A" }', "two columns are called"),
    ],
)
def test_a_site_cannot_change_what_is_shared(write, site, message):
    with pytest.raises(InputError, match=message):
        Config.load(write(f"{SHARED}[site.columns]\n{site}\n"))


def test_check_lists_every_problem_in_one_run(write):
    config = write(
        SHARED.replace("y =", 'height = "number"\nward = "boolean"\ny ='), "cluster.toml"
    )
    rows = ["old,m,no", "41,f,maybe", "42,m", "4x,f,perhaps", *["50,m,yes"] * 9]
    result = run("check", write("\n".join(["age,sex,y", *rows])), "--config", config, "--json")
    report = json.loads(result.stdout)
    causes = ["'height'", "'ward'", "line 4 has 2", "'old'", "'4x'", "'maybe'", "'perhaps'"]
    assert result.exit_code == 2 and len(report["problems"]) == len(causes)
    for cause, problem in zip(causes, report["problems"], strict=True):
        assert cause in problem and problem in result.stderr
    assert report["columns"][1]["unlisted"] == {"m": 10, "f": 2}
    assert "nearly all values of 'sex' are unknown" in report["notes"][-1]


EXPORTS = {
    "north": (
        "mrn,age,sex,weight,admitted,outcome",
        "N-{n},{age},{sex},{kg}.5 kg,2024-03-{day},{y}",
    ),
    "east": ("Alter;Geschlecht;Gewicht;Aufnahme;Verlauf", "{age};{sex};{kg},5;{day}.03.2024;{y}"),
    "south": ("outcome,sex,age,admitted", "{y},{sex},{age},03/{day}/2024"),
    "west": ("case,age,sex,weight,admitted,outcome", "W{n},{age},{sex},{kg},2024-03-{day},{y}"),
}
SEXES = {"east": ["weiblich", "männlich"], "south": "FM", "west": ["female", "male", "unknown sex"]}


def write_exports():
    """The old die and the young go home, though North has seen no death."""
    rng = np.random.default_rng(0)
    for site, (header, form) in EXPORTS.items():
        sexes, lines = SEXES.get(site, ["female", "male"]), [header]
        fates = "entlassen erneut verstorben" if site == "east" else "home readmitted died"
        for n, age in enumerate(rng.integers(20, 75 if site == "north" else 100, 60).tolist()):
            kg = -999 if site == "west" and n % 5 == 0 else 55 + n % 37
            sex, y = sexes[n % len(sexes)], fates.split()[(age > 50) + (age > 75)]
            lines.append(form.format(n=n, age=age, sex=sex, kg=kg, day=f"{n % 28 + 1:02}", y=y))
        Path(f"{site}.csv").write_text("\n".join(lines), "cp1252")


async def test_the_four_hospitals(tmp_path, write, monkeypatch, caplog):
    page, settings = section("organisations.md", "Exports that differ"), []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(process, "run", lambda given, *_: settings.append(given))
    write_exports()
    blocks = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    (init,), (failing,), checks, starts, (ask, save, predict) = (
        [shlex.split(line, comments=True)[1:] for line in block.splitlines()] for block in blocks
    )

    assert run(*init).exit_code == 0
    for site in ("east", "south", "west"):
        shutil.copytree("north", site)
    result = run(*failing)
    assert result.exit_code == 2 and "has no column 'weight'" in result.stderr
    assert "nearly all values of 'sex' are unknown" in caplog.text

    for path, text in re.findall(r"end of `(.*?)`:\n\n```toml\n(.*?)```", page, re.DOTALL):
        write((tmp_path / path).read_text("utf-8") + text, path)
    results = [run(*check) for check in checks]
    assert [result.exit_code for result in results] == [0] * 4
    assert not any("unknown values" in result.stdout for result in results)
    assert len({result.stdout.split()[-1] for result in results}) == 1

    async with AsyncExitStack() as stack, aiohttp.ClientSession() as session:
        nodes = []
        for start in starts:
            north = str(nodes[0].service.address) if nodes else ""
            start = [north if word == "north.example.org" else word for word in start]
            run(*start, "--period", "0.01", "--listen", "127.0.0.1:0", "--api", "127.0.0.1:0")
            nodes.append(await stack.enter_async_context(Node(settings[-1])))

        def knows_of_death(node):
            ready = node.nodes.is_settled(0)
            ages = [{"age": 25}, {"age": 99}]
            said = ready and Model(node.config, node.nodes.queue_of(0)).predict(ages).tolist()
            return said == ["home", "died"]

        await until(lambda: all(map(knows_of_death, nodes)))
        west = str(nodes[-1].api_address)
        url = f"http://{ask[0].replace('127.0.0.1:8000', west)}"
        async with session.post(url, data=ask[2]) as answer:
            assert "died" in (await answer.json())["probabilities"]
        rows = '{"x": {"age": 30, "sex": "w"}, "y": "home"}\n' * 5
        async with session.post(f"http://{west}/samples", data=rows) as answer:
            assert answer.status == 200 and "/samples: Warning: nearly all" in caplog.text
        async with session.get(f"http://{save[2].replace('127.0.0.1:8000', west)}") as answer:
            write(await answer.read(), save[1])

    scored = list(csv.DictReader(run(*predict).stdout.splitlines()))
    assert [row["case"] for row in scored] == [f"W{number}" for number in range(60)]
