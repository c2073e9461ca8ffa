"""The docs against the product. `sh` and `python` blocks run; `console` blocks install things or take minutes."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from command_line import ROOT, SAMPLES, neyman

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.usefixtures("workplace")
@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "sh")])
def test_shell_examples_run(name):
    script = "\n".join(blocks(name, "sh"))
    if "jq " in script and not shutil.which("jq"):
        pytest.skip("this page needs jq")
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("workplace")
def test_python_examples_run(capsys):
    exec("\n".join(blocks("python.md", "python")), {})
    assert "raises outcome" in capsys.readouterr().out


@pytest.mark.usefixtures("workplace")
def test_the_readmes_output_is_real():
    (shown,) = blocks("README.md", "text")
    assert " ".join(shown.split()) in " ".join(
        neyman(*shlex.split(blocks("README.md", "sh")[0].replace("\\\n", "").splitlines()[-1])[1:]).stdout.split()
    )


def test_the_readmes_headline_figures_stand_on_the_pages_that_they_link_to():
    headlines = PAGES["README.md"].read_text(encoding="utf-8").partition("## Headlines\n\n")[2].partition("\n\n")[0]
    for headline in headlines.split("\n- "):
        (target,) = re.findall(r"\]\(([^)#]+)", headline)
        figures = re.findall(r"\*\*([\d.]+)[^*]*\*\*", headline)
        on_page = re.findall(r"\d+(?:\.\d+)?", (ROOT / target).read_text(encoding="utf-8"))
        assert figures
        assert set(figures) <= set(on_page), headline


def test_the_command_reference_follows_the_help():
    script = runpy.run_path(str(Path(__file__).with_name("command_reference.py")))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "run tests/docs/command_reference.py"
    assert "| None" not in script["reference"](), "an option has no help"


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files(name):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", PAGES[name].read_text(encoding="utf-8"))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
