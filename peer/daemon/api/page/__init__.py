"""The status page: one fixed document, whose script asks the API for all that it shows."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path


@cache
def assembled() -> tuple[bytes, dict[str, str]]:
    """The page with its style and script inside, and headers that allow those two alone."""

    def read(name: str) -> str:
        return Path(__file__).with_name(name).read_text("utf-8")

    style, script = read("style.css"), read("chart.js") + read("page.js")
    html = read("index.html").replace("<style>", f"<style>{style}")
    html = html.replace('<script type="module">', f'<script type="module">{script}')
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    )
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Security-Policy": policy,
        "X-Content-Type-Options": "nosniff",
    }
    return html.encode(), headers


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
