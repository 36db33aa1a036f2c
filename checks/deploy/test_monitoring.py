"""The files of Prometheus and Grafana. test_compose.py runs their queries on a live cluster."""

import json

from checks.deploy.stack import Stack
from checks.deploy.tools import ROOT


def promtool(*arguments: str) -> str:
    tests = f"--volume={ROOT}/checks/deploy/alerts.test.yml:/alerts.test.yml:ro"
    with Stack() as stack:
        command = ("run", "--rm", tests, "--entrypoint=promtool", "prometheus")
        return stack.compose(*command, *arguments)


def test_prometheus_accepts_its_configuration() -> None:
    rules = (ROOT / "deploy/prometheus/alerts.yml").read_text().count("- alert:")
    assert f"{rules} rules found" in promtool("check", "config", "/etc/prometheus/prometheus.yml")


def test_alerts_fire_when_they_should_and_only_then() -> None:
    assert "SUCCESS" in promtool("test", "rules", "/alerts.test.yml")


def test_panels_use_the_provisioned_data_source_and_do_not_overlap() -> None:
    source = (ROOT / "deploy/grafana/datasources/prometheus.yml").read_text()
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/gossiplearn.json").read_text())
    cells = []
    for panel in dashboard["panels"]:
        assert f"uid: {panel['datasource']['uid']} " in source
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        cells += [(x + i, y + j) for i in range(width) for j in range(height)]
    assert len(set(cells)) == len(cells) > 0
