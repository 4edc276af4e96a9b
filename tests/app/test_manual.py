import inspect
import re

import pytest

from scripts import commands_reference, exports, python_reference
from support.shared import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "training" / "README.md"]


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/engineers/{each}.md" for each in ("tutorial", "memory", "answers"))]
)
def test_the_example_prints_what_its_comments_say(page, tmp_path, monkeypatch, capsys, real_models):
    code = "".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("attestmem.runtime.lifetime.Models", lambda *_: real_models)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"\) +# (.*)", code)


def test_every_link_leads_to_a_page_and_a_heading():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
                assert anchor in slugs, f"{page.name} links to {path}#{anchor}"


def test_the_architecture_names_only_files_that_exist():
    named = re.findall(r"`([\w/]+\.py)`", (ROOT / "docs" / "architecture.md").read_text())
    assert len(named) > 10
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w/-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")}


def test_every_public_name_and_call_is_documented():
    texts = {name: text for name, _, text in python_reference.documented()}
    texts |= {path: inspect.unwrap(call).__doc__ for path, call in exports.calls()}
    assert {"Found", "InvalidInput", "retention.hold"} <= texts.keys()
    assert [name for name, text in texts.items() if not text] == []


def test_every_command_and_option_is_documented():
    texts = {}
    for _, name, command in commands_reference.commands():
        texts |= {name: command.help, **{f"{name} {each.opts[0]}": each.help for each in command.params}}
    assert {"recall --subject", "request list", "key show --store"} <= texts.keys()
    assert [name for name, text in texts.items() if not text] == []
