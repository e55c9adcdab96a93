"""MkDocs hooks that bring the README and the example scripts into the site."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parent.parent


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Make the README the home page, and each example a page."""
    home = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "index.md", content=home))
    for script in sorted(ROOT.glob("examples/*.py")):
        page = f"# {script.name}\n\n````python\n{script.read_text(encoding='utf-8')}````\n"
        uri = f"examples/{script.stem}.md"
        files.append(File.generated(config, uri, content=page, inclusion=InclusionLevel.NOT_IN_NAV))
    return files


def on_page_markdown(markdown: str, **context: object) -> str:
    """Point links to the example scripts at their pages."""
    return re.sub(r"\]\((?:\.\./)?(examples/\w+)\.py\)", r"](\1.md)", markdown)
