"""Writing measured tables into the docs."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join("| " + " | ".join(row) + " |" for row in (headings, rule, *rows))


def fill(page: str, **blocks: str) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for name, block in blocks.items():
        before, _, after = re.split(
            rf"(?s)(?<=<!-- {name} -->\n)(.*?)(?=<!-- end -->)", text, maxsplit=1
        )
        text = f"{before}{block}\n{after}"
    (DOCS / page).write_text(text, encoding="utf-8")


def machine() -> str:
    listing = Path("/proc/cpuinfo").read_text()
    processor = re.search(r"model name\s*: (.*)", listing)
    name = processor[1] if processor else platform.machine()
    return f"{name}, {os.cpu_count()} cores, Linux, Python {platform.python_version()}"
