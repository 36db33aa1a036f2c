"""The commands of docs/organisations.md, each at the sites that its first line names."""

import re
import shutil

from benchmarks.live import wait_until
from tests.manual import ROOT

IRIS = (ROOT / "peer/data/bundled/iris.csv").read_text().splitlines(keepends=True)


def test_the_page_takes_three_organisations_to_a_running_cluster(internet):
    sites = {
        "north": internet.site("north", 1),
        "south": internet.site("south", 2),
        "west": internet.site("west", 3, behind_nat=True),
    }
    north, south, west = everyone = sites.values()
    for number, site in enumerate(sites.values()):
        (site.folder / "rows.csv").write_text("".join([IRIS[0], *IRIS[1 + number :: 3]]))

    page = (ROOT / "docs/organisations.md").read_text()
    for heading, block in re.findall(r"```sh\n# At (.*?)\n(.*?)```", page, re.DOTALL):
        for name in re.findall("north|south|west", heading):
            commands = block.replace("NAME", name)
            if commands.startswith("gossiplearn node"):
                sites[name].start(commands)
                continue
            if "status" in commands:
                wait_until(lambda: all(site.is_ready() for site in everyone))
            said = sites[name].run(commands)
        if "sed" in block:
            break
        for site in (south, west):  # What the page says to send.
            for source, target, file in ((site, north, "*.pub"), (north, site, "cluster.toml")):
                for path in source.folder.glob(file):
                    shutil.copy(path, target.folder)
        if "status" in block:
            assert '"label":"setosa"' in said
            assert re.search(r"dials only +yes", said)
            assert north.status()["guests"] == ["west"]
            assert north.status()["view"] == ["south@203.0.113.2:7946"]

    age = north.status()["model_age"]
    wait_until(lambda: not west.is_ready())
    assert "This node has been removed" in west.log.read_text()
    wait_until(lambda: "Gossip with west at 203.0.113.3 was refused" in north.log.read_text())
    assert north.is_ready()
    wait_until(lambda: north.status()["model_age"] > age)
