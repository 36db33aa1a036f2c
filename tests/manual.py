"""The manual, for tests of what it shows."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def example(page: str) -> str:
    """The first block of Python on a page of docs/."""
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[0]
