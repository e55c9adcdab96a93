"""Configs in YAML: ids keep their spelling, slips are named, and no file exhausts the machine."""

import os
import re

import gymnasium as gym
import pytest

from swmm_gym import load_config
from swmm_gym.config.yaml_file import MAX_DEPTH, read_yaml
from swmm_gym.errors import ConfigError
from tests.networks import play, tanks, write

CONFIG = """# Grüße aus der Kläranlage
inp_file: model.inp
agents:
  Schütz: {link_id: Gate, high: 0.9}
max_steps: 10
watch_only: no
"""


def read(folder, text):
    return read_yaml(write(folder, text, "config.yaml"))


@pytest.mark.parametrize(
    "name", ["010", "1.10", "NO", "on", "1e3", "0x1F", "1_0", "12:30", "2026-06-01", ".5", "="]
)
def test_ids_keep_their_spelling(tmp_path, name):
    write(tmp_path, re.sub(r"\b(Gate|Tank)\b", name, tanks()))
    text = f"inp_file: model.inp\nagents:\n  {name}:\n    link_id: {name}\n"
    text += f"target_levels:\n  {name}: 0.5\nobs_nodes:\n  - {name}\nmax_steps: 1"
    with gym.make("SWMM/Custom-v0", config=write(tmp_path, text, "config.yaml")) as env:
        assert list(play(env).observations[0]) == [name]
        assert list(env.unwrapped.get_state()["nodes"]) == [name]


def test_ids_that_are_equal_as_numbers_are_not_repeats(tmp_path):
    assert read(tmp_path, "{1.1: a, 1.10: b, null: c}") == {"1.1": "a", "1.10": "b", "null": "c"}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends(tmp_path, encoding, newline):
    (tmp_path / "config.yaml").write_bytes(CONFIG.replace("\n", newline).encode(encoding))
    config = load_config(tmp_path / "config.yaml")
    assert config["agents"] == {"Schütz": {"link_id": "Gate", "high": 0.9}}
    assert (config["max_steps"], config["watch_only"]) == (10, False)


def test_anchors_and_merges(tmp_path):
    text = "a: &base {low: 0.1, high: 0.9}\nb: {<<: *base, high: 0.5}\nc: *base"
    document = read(tmp_path, text)
    assert document["b"] == {"low": "0.1", "high": "0.5"}
    assert document["c"] == document["a"]


def test_an_anchor_that_overrides_a_merge_can_be_merged(tmp_path):
    text = "a: &a {x: 1}\ndeep: {b: &b {<<: *a, x: 2}}\nc: {<<: *b}"
    assert read(tmp_path, text) == {"a": {"x": "1"}, "deep": {"b": {"x": "2"}}, "c": {"x": "2"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONFIG + "max_steps: 20", "max_steps is repeated.*line 7"),
        ("agents:\n  a: {link_id: 1}\n  'a': {link_id: 2}", "a is repeated.*line 3"),
        ("agents:\n\ta: 1", "line 2.*tab"),
        ("inp_file: a\nagents:\xa0{}\nx: 1", "line 2.*no-break space"),
        ("agents:\n\xa0\xa0a: 1", "line 2.*no-break space"),
        ('inp_file: "C:\\Users\\me\\city.inp"', "line 1.*single quotes"),
        ("agents: {a: 1", "line 1"),
        ("a: *nowhere", "undefined alias"),
        ("a: 1\n---\nb: 2", "single document"),
        ("[a, b]: 1", "unhashable"),
        ("a: !!python/object/apply:os.getcwd []", "constructor"),
        ("a: !!map b", "mapping"),
        ("a: \0", "character"),
        ("", "key: value"),
        ("- inp_file", "key: value"),
    ],
    ids=ascii,
)
def test_a_slip_is_named(tmp_path, text, message):
    with pytest.raises(ConfigError, match=rf"(?s)config\.yaml.*{message}"):
        read(tmp_path, text)


def test_the_size_limit(tmp_path):
    os.truncate(path := write(tmp_path, CONFIG, "config.yaml"), 5 * 10**6 + 1)
    with pytest.raises(ConfigError, match="limit of 5 MB"):
        read_yaml(path)


def test_the_nesting_limit(tmp_path):
    def nested(levels):
        return "a: " + "[" * (levels - 1) + "]" * (levels - 1)

    assert "a" in read(tmp_path, nested(MAX_DEPTH))
    chain = "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(1200))
    for text in (nested(MAX_DEPTH + 1), "a0: &a0 x\n" + chain):
        with pytest.raises(ConfigError, match="limit of 30 levels"):
            read(tmp_path, text)
    with pytest.raises(ConfigError, match=r"nest(ed|ing)"):  # libyaml may be the first to object
        read(tmp_path, nested(100_000))


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
        "a: &a [*a]",
        "a: &a {<<: *a}",
    ],
    ids=["exponential", "endless list", "endless merge"],
)
def test_the_alias_limit(tmp_path, text):
    with pytest.raises(ConfigError, match="limit of 1,000,000 values"):
        read(tmp_path, text)


def test_a_large_real_config_is_within_the_limits(tmp_path):
    agents = "".join(f"  a{i}: {{<<: *gate, link_id: {i}}}\n" for i in range(2000))
    document = read(tmp_path, "gate: &gate {type: gate, low: 0.1}\nagents:\n" + agents)
    assert document["agents"]["a1999"] == {"type": "gate", "low": "0.1", "link_id": "1999"}
