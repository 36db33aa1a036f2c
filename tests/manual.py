"""The manual, for tests of what it shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def section(page: str, heading: str) -> str:
    """The text under a second-level heading on a page of docs/."""
    text = (ROOT / "docs" / page).read_text("utf-8")
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]


def example(page: str, heading: str) -> str:
    """The first block of Python in that section."""
    return re.findall(r"```python\n(.*?)```", section(page, heading), re.DOTALL)[0]
