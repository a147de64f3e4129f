"""The manual is true. Each page's examples run in order, in a folder that holds a copy of config/.

A `console` block's commands must succeed and print the lines shown, where `...` stands for anything. A page's
`python` blocks run as one program. A `toml` block with zones or factories must load. Examples that need hardware or
run for ever are `sh` or `py`: their commands and options must exist, and their Python must parse.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fusion_node.cli import app
from fusion_node.settings import load_setup
from fusion_node.settings.model import load_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    found = FENCED.findall(page.read_text(encoding="utf-8"))
    return [re.sub(f"(?m)^{indent}", "", text) for indent, language, text in found if language in languages]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def pages_with(*languages):
    pages = [page for page in PAGES if not languages or blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.stem)


def succeed(command, folder):
    env = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    result = subprocess.run(command, cwd=folder, env=env, text=True, check=False, **pipes)
    assert result.returncode == 0, f"{command[-1]}\n{result.stdout}"
    return result.stdout


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    return tmp_path


@pytest.mark.slow
@pages_with("console", "python")
def test_examples_run_and_print_what_is_shown(page, folder):
    for block in blocks(page, "console"):
        for step in re.split(r"(?m)^\$ ", block.replace("\\\n", ""))[1:]:
            command, *shown = step.splitlines()
            output = succeed(["sh", "-c", command], folder)
            printed = (line.rstrip() for line in output.splitlines())
            for line in filter(str.strip, shown):
                pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\. ?", line.rstrip())))
                found = pattern == ".*" or any(re.fullmatch(pattern, real) for real in printed)
                assert found, f"$ {command}\ndid not print\n{line}\nbut\n{output}"
    if program := "\n".join(blocks(page, "python")):
        succeed([sys.executable, "-c", program], folder)


@pages_with("toml")
def test_settings_and_models_load(page, folder):
    for block in blocks(page, "toml"):
        (folder / "example.toml").write_text(block, encoding="utf-8")
        is_scenario = re.search(r"(?m)^seconds =", block)
        if "[factories." in block:
            load_model("example.toml", folder)
        elif re.search(r"\[zones\.|\[robot]", block) and not is_scenario:
            for secret in re.findall(r'password_file = "(.+?)"', block):
                (folder / secret).parent.mkdir(exist_ok=True)
                (folder / secret).write_text("password")
            load_setup(folder / "example.toml")


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.toml")), ids=lambda path: path.stem)
def test_shipped_settings_load(path):
    assert load_setup(path).settings.zones


@pages_with()
def test_commands_that_are_only_mentioned_exist(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines() + re.findall("`([^`]+)`", prose(page))
    for line in lines:
        if mention := re.match(r"(?:\S*/bin/)?fusion-node ([^#|;&>]+)", line):
            command, words = typer.main.get_command(app), mention[1].split()
            while hasattr(command, "commands") and words and words[0].isalpha() and words[0].islower():
                assert words[0] in command.commands, line
                command = command.commands[words.pop(0)]
            known = {"--help", *(name for option in command.params for name in option.opts + option.secondary_opts)}
            assert set(re.findall(r"--[a-z-]+", mention[1])) <= known, line
    for fragment in blocks(page, "py"):
        ast.parse(fragment)


@pages_with()
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\(((?!https?:)[^) ]+)\)", re.sub("`[^`]+`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link
    for path in re.findall(r"`((?:config|docs|tests|benchmarks|fusion_node)/[\w./-]+)`", prose(page)):
        assert (ROOT / path).exists(), path


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", prose(ROOT / "README.md")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
