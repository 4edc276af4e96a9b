"""One Markdown source saved in four formats, by tools that share no code with the readers."""

import shutil
import subprocess
from pathlib import Path

import jinja2
import pypandoc

FORMATS = ("md", "html", "docx", "pdf")

_PRINT = """<style>
@page { size: A4; margin: 25mm; @bottom-center { content: "Page " counter(page); font: 9pt sans-serif } }
body { font: 11pt/1.35 sans-serif } h2, h3, h4 { break-after: avoid } tr { break-inside: avoid }
td, th { padding: 3pt 8pt; text-align: left; border: 0.5pt solid }
</style>"""


def policy() -> str:
    return jinja2.Template(Path(__file__).with_name("policy.md.jinja").read_text()).render()


def save(markdown: str, path: Path) -> Path:
    """In the format of the path's suffix: pandoc makes HTML and DOCX, and Chromium prints the PDF."""
    if path.suffix == ".md":
        path.write_text(markdown)
    elif path.suffix == ".docx":
        pypandoc.convert_text(markdown, "docx", "gfm", outputfile=path)
    elif path.suffix == ".html":
        body = pypandoc.convert_text(markdown, "html", "gfm")
        path.write_text(f'<!doctype html><meta charset="utf-8">{_PRINT}{body}')
    else:
        page, profile = save(markdown, path.with_suffix(".print.html")), path.with_suffix(".profile")
        flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--no-pdf-header-footer"]
        command = ["chromium", *flags, f"--user-data-dir={profile}", f"--print-to-pdf={path}", page.as_uri()]
        subprocess.run(command, check=True, capture_output=True)
        page.unlink()
        shutil.rmtree(profile, ignore_errors=True)
    return path
