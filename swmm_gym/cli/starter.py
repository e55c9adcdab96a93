"""The `init` command: a first config for a model."""

import json
import os
from pathlib import Path
from typing import Any

import jinja2
import yaml

from swmm_gym.env.core import SWMMEnv
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError
from swmm_gym.model.own_control import switched_pumps
from swmm_gym.progress import progress_bars, shown_task
from swmm_gym.training.calibration import calibrate


def write_starter(model: Path, out: Path, measure: bool) -> None:
    if out.exists():
        raise ConfigError(f"{out} exists already: choose another name with --out")
    with SWMMEnv({"inp_file": model}) as env:
        network, agents = env.engine.network, list(env.engine.agents.values())
        scenario = env.scenario
    on_off = switched_pumps(scenario.model)
    as_written = {
        agent.name: {"link_id": agent.link.id, "steps": 2 if agent.link.id in on_off else None}
        for agent in agents
    }
    normalization = measure and {"normalization": _scales(scenario.replace(agents=as_written))}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    same_drive = model.resolve().drive == out.resolve().drive
    path = os.path.relpath(model.resolve(), out.resolve().parent) if same_drive else model.resolve()
    text = templates.get_template("starter.yaml.jinja").render(
        inp_file=Path(path).as_posix(),
        agents=agents,
        on_off=on_off,
        outfall=next((node.id for node in network.nodes if node.kind == "outfall"), "OUTFALL"),
        has_rain=bool(network.gages),
        normalization=normalization
        and yaml.safe_dump(
            normalization, sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
    )
    with out.open("x", encoding="utf-8") as file:
        file.write(text)


def _scales(scenario: Scenario) -> dict[str, Any]:
    with progress_bars() as bars, shown_task(bars, "Measuring scales") as show:
        return calibrate(scenario, show=show)
