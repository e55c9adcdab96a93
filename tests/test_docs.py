"""The manual's examples run, in order, and its links and tables are whole."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import swmm_gym
from swmm_gym.config import Config
from tests.networks import CONFIGS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEED_A_TRAINER = {"rllib.md", "trainers.md", "training.md", "tutorial.md"}
# Budgets are cut to keep the test short; a later option overrides an earlier one.
SHORT = {"train": ["--steps", "2000"], "evaluate": ["--episodes", "1", "--tune", "0"]}


def blocks(page):
    return re.findall(r"(?ms)^```(python|sh|yaml)\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(
            page, id=page.name, marks=[pytest.mark.trainer] * (page.name in NEED_A_TRAINER)
        )
        for page in PAGES
        if blocks(page)
    ],
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CONFIGS / "pump_station.inp", "my_city.inp")
    scope, config = {}, Path("my_city.yaml")
    for language, code in blocks(page):
        if language == "python":
            exec(code, scope)
        elif language == "yaml":
            swmm_gym.validate_config({"inp_file": "my_city.inp"} | yaml.safe_load(code))
            if config.exists():
                config.write_bytes(config.read_bytes() + code.encode())
        for command in re.findall(r"(?m)^swmm-gym (.*)", code):
            words = shlex.split(command)
            subprocess.run(
                [sys.executable, "-m", "swmm_gym", *words, *SHORT.get(words[0], [])], check=True
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text.startswith("# ")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_config_key_is_documented():
    text = (ROOT / "docs" / "config.md").read_text(encoding="utf-8")
    assert [key for key in Config.model_fields if f"`{key}`" not in text] == []
