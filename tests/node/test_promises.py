import re

from tests.manual import ROOT


def test_every_promise_names_a_test_that_exists():
    references = re.findall(r"`([\w/]+\.py)?::(\w+)`", (ROOT / "docs/promises.md").read_text())
    assert references
    path = None
    for named, test in references:
        path = named or path
        assert f"def {test}(" in (ROOT / path).read_text(), (path, test)
