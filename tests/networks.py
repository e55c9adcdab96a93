"""Small models for tests, and plain PySWMM runs to hold them against."""

import re
from pathlib import Path

import numpy as np
import pyswmm

CONFIGS = Path(__file__).parent.parent / "configs"
FOOT, GALLON = 0.3048, 3.785411784e-3
FLOW_UNITS = {"CMS": 1, "LPS": 1e-3, "MLD": 1e3 / 86400}
FLOW_UNITS |= {"CFS": FOOT**3, "GPM": GALLON / 60, "MGD": GALLON * 1e6 / 86400}
RAIN = (0, 20, 60, 40, 10, 0)  # mm/h, each quarter of an hour: 32.5 mm

POLLUTED = "[POLLUTANTS]\nTSS MG/L 80 0 0 0\nLead UG/L 30 0 0 0\nColi #/L 500 0 0 0"
# Infiltration into the sewer, and a second gage with a catchment of its own.
RDII = """[RAINGAGES]
Second INTENSITY 0:15 1 TIMESERIES Rain
[SUBCATCHMENTS]
Village Second Well 2 50 100 1 0
[SUBAREAS]
Village 0.015 0.2 1.5 5 25 OUTLET
[INFILTRATION]
Village 50 6 4 7 0
[HYDROGRAPHS]
Leaks Gage
Leaks All Short 0.1 0.5 2
Leaks All Medium 0.05 1 2
Leaks All Long 0.02 2 3
[RDII]
Manhole Leaks 20
"""


def tanks(units="CMS", options="", extra=""):
    """Three hours of rain on Tank, which drains through Gate to Well. Pump lifts that to Sea, and
    Weir spills Tank to Brook. Both storage units flood under most settings."""
    us = units in ("CFS", "GPM", "MGD")
    m, mm, ha = (1 / FOOT, 1 / 25.4, 1e4 / FOOT**2 / 43560) if us else (1, 1, 1)
    q = 1 / FLOW_UNITS[units]
    rain = "\n".join(f"Rain {i // 4}:{i % 4 * 15:02} {x * mm}" for i, x in enumerate(RAIN))
    return f"""[OPTIONS]
FLOW_UNITS {units}
FLOW_ROUTING DYNWAVE
START_DATE 06/01/2026
START_TIME 00:00:00
END_DATE 06/01/2026
END_TIME 03:00:00
WET_STEP 00:05:00
DRY_STEP 01:00:00
ROUTING_STEP 10
VARIABLE_STEP 0
{options}
[RAINGAGES]
Gage INTENSITY 0:15 1 TIMESERIES Rain
[SUBCATCHMENTS]
Town Gage Tank {10 * ha} 70 {400 * m} 1 0
[SUBAREAS]
Town 0.015 0.2 {1.5 * mm} {5 * mm} 25 OUTLET
[INFILTRATION]
Town {50 * mm} {6 * mm} 4 7 0
[JUNCTIONS]
Manhole {9 * m} {2 * m} 0 0 0
[OUTFALLS]
Sea {12 * m} FREE NO
Brook {8 * m} FREE NO
[STORAGE]
Tank {10 * m} {2 * m} 0 FUNCTIONAL 0 0 {300 * m**2}
Well {6 * m} {2 * m} 0 FUNCTIONAL 0 0 {100 * m**2}
[CONDUITS]
Pipe Manhole Well {200 * m} 0.013 0 {1 * m}
[PUMPS]
Pump Well Sea Lift ON 0 0
[ORIFICES]
Gate Tank Manhole SIDE 0 0.65 NO 0
[WEIRS]
Weir Tank Brook TRANSVERSE {1.5 * m} {1.7 * m**0.5} NO
[XSECTIONS]
Pipe CIRCULAR {0.8 * m} 0 0 0
Gate RECT_CLOSED {0.3 * m} {0.4 * m} 0 0
Weir RECT_OPEN {0.5 * m} {0.6 * m} 0 0
[CURVES]
Lift PUMP4 0 0 {0.3 * m} {0.15 * q} {2 * m} {0.2 * q}
[TIMESERIES]
{rain}
{extra}
"""


def write(folder, text=None, name="model.inp"):
    path = Path(folder) / name
    path.write_text(tanks() if text is None else text, encoding="utf-8")
    return path


def plain_run(path, settings=None, seconds=300):
    """Run a file in PySWMM alone. Return each stride's node depths, and SWMM's report.

    `settings(step)` gives the links to set before each stride.
    """
    with pyswmm.Simulation(str(path)) as sim:
        nodes, links, depths = list(pyswmm.Nodes(sim)), pyswmm.Links(sim), []
        sim.step_advance(seconds)
        sim.start()
        ended = False
        while not ended:
            for link, setting in (settings(len(depths)) if settings else {}).items():
                links[link].target_setting = setting
            ended = next(sim, None) is None
            depths.append([node.depth for node in nodes])
    return np.array(depths), Path(path).with_suffix(".rpt").read_text()


def reported(report, label):
    """Return the last number on the report's first line that starts with `label`."""
    return float(re.search(rf"(?m)^\s*{label}\b.*?(\S+)\s*$", report)[1])


def constant(env, setting=0.5):
    return {agent: np.float32([setting]) for agent in env.unwrapped.engine.agents}


def play(env, action=0.5, **reset):
    """Play an episode; `action` is a setting for all, or a function of the step's number.

    Return each step's node depths (in the model's units), observation, reward and info.
    """
    env.reset(**reset)
    nodes, steps, ended = list(pyswmm.Nodes(env.unwrapped.engine.simulation)), [], False
    while not ended:
        chosen = action(len(steps)) if callable(action) else constant(env, action)
        observation, reward, terminated, truncated, info = env.step(chosen)
        steps.append(([node.depth for node in nodes], observation, reward, info))
        ended = terminated or truncated
    return Played(*zip(*steps))


class Played:
    def __init__(self, depths, observations, rewards, infos):
        self.depths, self.rewards, self.infos = np.array(depths), np.array(rewards), infos
        self.observations = observations

    def total(self, key):
        return sum(info[key] for info in self.infos)

    def of(self, agent):
        return np.array([observation[agent] for observation in self.observations])


def pumped_well(rng, pumps=2):
    """Six hours of a wave of inflow into a well of random kind and size, with random pumps.

    Return the model's text; its own control has sensible startup and shutoff depths.
    """
    inflow = 10 ** rng.uniform(-2.3, -0.5)
    step, varies = rng.choice([1, 2.5, 5, 15]), rng.choice([0, 0.75])
    area = inflow * rng.choice([100, 1000])
    well = rng.choice(["[JUNCTIONS]\nWell 0 3", f"[STORAGE]\nWell 0 3 0 FUNCTIONAL 0 0 {area + 2}"])
    q = inflow * rng.uniform(0.8, 3)
    curve = rng.choice(
        [
            f"PUMP2 3 {q}",
            f"PUMP3 0 {2 * q} 3 {q} 8 0",
            f"PUMP4 0 {q / 2} 3 {q}",
            f"PUMP5 0 {2 * q} 3 {1.5 * q} 30 0",
        ]
    )
    rows = "".join(
        f"[OUTFALLS]\nOut{i} 4 FREE NO\n[PUMPS]\nP{i} Well Out{i} Lift OFF {1 + 0.3 * i} 0.5\n"
        for i in range(pumps)
    )
    return f"""[OPTIONS]
FLOW_UNITS CMS
START_DATE 06/01/2026
END_DATE 06/01/2026
END_TIME 06:00
ROUTING_STEP {step}
VARIABLE_STEP {varies}
[JUNCTIONS]
Inlet 1.5 3
{well}
[CONDUITS]
Sewer Inlet Well 200 0.013 0 {rng.choice([0, 1])}
{rows}[XSECTIONS]
Sewer CIRCULAR {0.3 + inflow**0.5} 0 0 0
[INFLOWS]
Inlet FLOW Wave
[TIMESERIES]
Wave 0 {inflow / 4} 1 {inflow} 2 {inflow / 10} 4 {inflow} 6 0
[CURVES]
Lift {curve}
"""
