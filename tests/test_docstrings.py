"""Every public name is in the API reference, with its arguments and an example that runs."""

import doctest
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
import yaml

import swmm_gym
from swmm_gym.controllers.registry import BASELINES
from swmm_gym.training.registry import BACKENDS

ROOT = Path(__file__).parent.parent
API = ROOT / "docs" / "api"
MAPPO = "swmm_gym.training.mappo.MappoLearner"
PUBLIC = {
    *(f"swmm_gym.{name}" for name in swmm_gym.__all__ if name != "wrappers"),
    *(f"swmm_gym.wrappers.{name}" for name in swmm_gym.wrappers.__all__),
    "swmm_gym.vector.env.SWMMVectorEnv",
    "swmm_gym.vector.sb3.SB3VecEnv",
    "swmm_gym.vector.supersuit.SuperSuitVecEnv",
    MAPPO,
}
NEED_A_TRAINER = {
    *("train", "load_policy", "register_learner", "SB3VecEnv", "SuperSuitVecEnv"),
    *("RLlibAdapter", "SWMMMultiAgentEnv", "make_rllib_env", "MappoLearner"),
    *("load_controller", "DeployedController", "MissingReadingError"),
}


def reference():
    """Return each name that the API pages show, with the members that they show of it."""
    text = "".join(page.read_text(encoding="utf-8") for page in sorted(API.glob("*.md")))
    entries = re.findall(r"(?m)^::: (\S+)\n((?:    .*\n)*)", text)
    return {
        name: yaml.safe_load(rest)["options"]["members"] if rest else [] for name, rest in entries
    }


def cases(names):
    return [
        pytest.param(name, marks=[pytest.mark.trainer] * (name.split(".")[-1] in NEED_A_TRAINER))
        for name in sorted(names)
    ]


def arguments(thing):
    if isinstance(thing, type):
        thing = thing.__init__
    if not inspect.isroutine(thing):
        return []
    if not (getattr(thing, "__module__", None) or "").startswith("swmm_gym"):
        return []  # the constructor of an exception, a protocol or `object`
    return [name for name in inspect.signature(thing).parameters if name != "self"]


def faults(thing, class_doc=""):
    """Return what a docstring lacks. A method's example may be that of its class."""
    doc = inspect.cleandoc(thing.__doc__ or "")
    if not doc:
        return ["a docstring"]
    found = [] if doc.splitlines()[0].endswith(".") else ["a line of purpose"]
    prose = doc.partition(">>>")[0]
    for name in arguments(thing):
        if not re.search(rf"(?m)^    \**{name}: \S|`{name}`", prose):
            found.append(f"the argument {name}")
    if ">>>" not in doc and not isinstance(thing, property):
        examples = class_doc.partition(">>>")[2]
        if not re.search(rf"(\.|def ){thing.__name__}\(", examples):
            found.append("an example")
    return found


def test_the_reference_shows_every_public_name():
    assert sorted(PUBLIC - set(reference())) == []


@pytest.mark.parametrize("name", cases(PUBLIC | set(reference())))
def test_docstring_is_whole(name):
    thing = pkgutil.resolve_name(name)
    assert faults(thing) == []
    for member in reference().get(name, []):
        assert faults(getattr(thing, member), thing.__doc__) == [], member


def test_a_poor_docstring_is_found_out():
    def drain(node, seconds):
        pass

    drain.__module__ = "swmm_gym"
    assert faults(drain) == ["a docstring"]
    drain.__doc__ = "Drain a `node`."
    assert faults(drain) == ["the argument seconds", "an example"]


@pytest.mark.parametrize("name", cases(set(reference()) - {MAPPO}))
def test_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    thing, scope = pkgutil.resolve_name(name), {"__name__": "example"}
    imports = re.search(r"(?s)```python\n(.*?)```", (API / "index.md").read_text(encoding="utf-8"))
    exec(imports[1], scope)
    if name == "swmm_gym.read_rain":  # its example uses the names of its own module
        scope |= vars(inspect.getmodule(thing))
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    with patch.dict(BASELINES), patch.dict(BACKENDS):
        for example in doctest.DocTestFinder().find(thing, name, globs=scope):
            runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0


@pytest.mark.trainer
def test_example_that_starts_ray_runs():
    script = """
import doctest
from swmm_gym.training import mappo
failed, tried = doctest.testmod(mappo, globs={})
assert tried and not failed
"""
    subprocess.run([ROOT / ".ci/loopback", sys.executable, "-c", script], cwd=ROOT, check=True)
