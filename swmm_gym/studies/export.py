"""An episode as an input file that SWMM replays by itself."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.errors import ConfigError
from swmm_gym.model.clock import format_time, parse_time, time_of_day
from swmm_gym.model.episode import Episode
from swmm_gym.model.inp import Inp, Row
from swmm_gym.model.rainfall import as_storm
from swmm_gym.model.side_files import file_name
from swmm_gym.model.storm import Storm
from swmm_gym.model.working_copy import for_episode, working_copy
from swmm_gym.wrappers.adapter import layers
from swmm_gym.wrappers.history import RecordHistory

_TITLE = (
    "An episode exported by swmm_gym. The swmm_gym rules replay the controller's settings.",
    "They overrule the model's own actions on those links.",
)


def export_episode(env: Any, path: str | os.PathLike[str]) -> None:
    """Write the episode played so far, with its rain and settings, as a model that SWMM replays.

    Rain and time series go inside the file; hotstart, climate and interface files are written
    beside it.

    Args:
        env: A Gymnasium or PettingZoo stack with `history=True` that has taken a step.
        path: The new .inp file.

    Raises:
        FileExistsError: One of the files exists. None is replaced.

    Examples:
        >>> env = gym.make("SWMM/Ponds-v0", history=True)
        >>> _ = env.reset(seed=0)
        >>> _ = env.step({"north_gate": 0.5, "south_gate": 1})
        >>> swmm_gym.export_episode(env, "episode.inp")
    """
    stack = env.env if hasattr(env, "core_env") else env
    recorder = next((x for x in layers(stack) if isinstance(x, RecordHistory)), None)
    if recorder is None or len(recorder.played) < 2:
        raise ConfigError("to export an episode, make the env with history=True and step it")
    path, engine = Path(path), recorder.core.engine
    episode = replace(engine.episode, end=engine.get_current_time())
    inp = working_copy(engine.model.source, [link.id for link in engine.steered])
    if not episode.storm and any(row.says(4, "FILE") for row in inp.rows("RAINGAGES")):
        episode = replace(episode, storm=_as_storm(engine, episode))
        inp = inp.edit("ADJUSTMENTS", lambda row: None if row.says(0, "RAIN") else row)
    inp = for_episode(inp, engine.model.source, episode)
    inp = inp.with_options({"END_TIME": format_time(time_of_day(episode.end))})
    if engine.steered:
        inp = _with_settings(inp, engine, recorder.played)
    title = Inp(()).with_rows("TITLE", (Row(tuple(line.split())) for line in _TITLE))
    text, files = title.text + _merged(inp.without("TITLE")).text, {}
    for number, (placeholder, content) in enumerate(engine.model.source.files.items()):
        if placeholder in text:
            beside = path.with_name(f"{path.stem}_{number}_{file_name(placeholder)}")
            text, files[beside] = text.replace(placeholder, f'"{beside.name}"'), content
    _write_new(files | {path: text.encode()})


def _as_storm(engine: SWMMEngine, episode: Episode) -> Storm:
    curves = [engine.rain[gage.id] for gage in engine.network.gages]
    changes = (round(t) for curve in curves for t in curve.times if t < episode.seconds)
    return as_storm(curves, episode.seconds, interval=math.gcd(3600, *changes))


def _with_settings(inp: Inp, engine: SWMMEngine, played: list[tuple[int, list[float]]]) -> Inp:
    rules: list[Row] = []
    series: list[Row] = []
    priorities = [float(row.word(1)) for row in inp.rows("CONTROLS") if row.says(0, "PRIORITY")]
    applied = engine.simulator.applied_settings()
    changes: set[int] = set()
    for link in engine.steered:
        i = engine.owned.index(link)
        name = f"swmm_gym_settings_{i}"
        rules += [
            Row(("RULE", name)),
            Row(("IF", "SIMULATION", "TIME", ">=", "0")),
            Row(("THEN", link.kind.upper(), link.id, "SETTING", "=", "TIMESERIES", name)),
            Row(("PRIORITY", repr(2 * max([0.0, *priorities]) + 1))),
        ]
        steps = applied.get(link.id) or {time: settings[i] for time, settings in played}
        changes.update(steps)
        series += (Row((name, format_time(t), repr(x))) for t, x in _staircase(steps).items())
    if rule_step := round(parse_time(inp.option("RULE_STEP", "0"))):  # rules must see each change
        inp = inp.with_options({"RULE_STEP": format_time(math.gcd(rule_step, *changes))})
    return inp.with_rows("CONTROLS", rules).with_rows("TIMESERIES", series)


def _staircase(steps: dict[int, float]) -> dict[int, float]:
    """SWMM interpolates a series, so each setting is repeated a second before the next."""
    points: dict[int, float] = {}
    held = None
    for time, setting in steps.items():
        if setting != held:
            points |= {time: setting} if held is None else {time - 1: held, time: setting}
            held = setting
    return points


def _merged(inp: Inp) -> Inp:
    """Join the sections that edits have appended to their namesakes, as editors expect."""
    for name in ("CONTROLS", "CURVES", "TIMESERIES", "FILES"):
        inp = inp.without(name).with_rows(name, inp.rows(name))
    return Inp(tuple(section for section in inp.sections if section.rows))


def _write_new(files: dict[Path, bytes]) -> None:
    for path in files:
        if path.exists():
            raise FileExistsError(f"{path} exists already: choose another name")
    for path, content in files.items():
        path.write_bytes(content)
