#!/usr/bin/env python3
"""Builds the manual and the API reference into one site with search, in build/site.

The build fails on a public name without a comment, and on a broken link or anchor. The manual links
to source files, which a browser would download, so each of those gets a page that shows it.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
PAGES = ROOT / "build/site-pages"
MANUAL = ["*.md", "docs/*.md", "bench/**/README.md", "tests/**/README.md"]
CODE_OR_LINK = re.compile(r"^```.*?^```|`[^`\n]*`|\]\((?!http)([^)#]+)", re.S | re.M)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def source_page(source: Path) -> Path:
    """Writes the page of a source file, or of a folder with links to its files."""
    name = source.relative_to(ROOT)
    page = PAGES / "source" / f"{name}.md"
    if source.is_dir():
        files = sorted(path for path in source.iterdir() if not path.name.startswith("__"))
        body = "".join(f"- [{x.name}]({source_page(x).relative_to(page.parent)})\n" for x in files)
    else:
        body = f"````{source.suffix[1:]}\n{source.read_text(encoding='utf-8')}\n````\n"
    write(page, f"---\nsearch: {{exclude: true}}\n---\n# {name}\n\n{body}")
    return page


def manual_page(page: Path) -> str:
    """Gives a page's text with its links to source files redirected. MkDocs judges all others."""
    folder = PAGES / page.parent.relative_to(ROOT)

    def redirected(match: re.Match[str]) -> str:
        target = (page.parent / (match[1] or "")).resolve()
        if not match[1] or not target.exists() or target.suffix in {".md", ".png", ".svg"}:
            return match[0]
        return "](" + os.path.relpath(source_page(target), folder)

    return CODE_OR_LINK.sub(redirected, page.read_text(encoding="utf-8"))


def public_names(xml: Path) -> Iterator[str]:
    """Gives a line for each type and each member of a namespace, so that the search finds them."""
    for file in xml.glob("*dispatchplan*.xml"):
        scope = ElementTree.parse(file).getroot()[0]
        scope_name = scope.findtext("compoundname", "").replace("dispatchplan", "dp", 1)
        if (
            scope.get("kind") not in {"namespace", "class", "struct"}
            or scope.get("prot") == "private"
        ):
            continue
        is_namespace = scope.get("kind") == "namespace"
        for entry in scope.iter("memberdef") if is_namespace else [scope]:
            name, link = scope_name, f"{file.stem}.html"
            if is_namespace:
                name += f"::{entry.findtext('name')}"
                link += f"#{entry.get('id', '').rpartition('_1')[2]}"
            brief = "".join(next(entry.iterfind("briefdescription")).itertext()).strip()
            yield f"- [`{name}`](../reference/{link}): {escape(brief, quote=False)}\n"


def main() -> int:
    for program in ("doxygen", "mkdocs"):
        if not shutil.which(program):
            sys.exit(f"{program} is not on PATH; the site needs Doxygen and mkdocs-material")
    shutil.rmtree(PAGES, ignore_errors=True)
    for picture in [*ROOT.glob("docs/img/*"), *ROOT.glob("bench/**/*.png")]:
        (PAGES / picture.parent.relative_to(ROOT)).mkdir(parents=True, exist_ok=True)
        shutil.copy(picture, PAGES / picture.relative_to(ROOT))
    if subprocess.run(["doxygen", "docs/site/Doxyfile"], cwd=ROOT).returncode != 0:
        return 1
    for page in (page for pattern in MANUAL for page in ROOT.glob(pattern)):
        text = manual_page(page)
        if page.name == "words.md":
            names = sorted(public_names(PAGES / ".xml"), key=str.lower)
            text += "\n## All names\n\n" + "".join(names)
        write(PAGES / page.relative_to(ROOT), text)
    quiet = {**os.environ, "NO_MKDOCS_2_WARNING": "1"}
    return subprocess.run(
        ["mkdocs", "build", "-f", ROOT / "docs/site/mkdocs.yml"], env=quiet
    ).returncode


if __name__ == "__main__":
    sys.exit(main())
