"""Running one model on both simulators, and small networks for the twin."""

from typing import NamedTuple

import numpy as np

from swmm_gym import SWMMEngine
from swmm_gym.simulator.readings import FLOODED, OUTFLOW, Quantity
from tests.networks import write

HEADER = """[OPTIONS]
FLOW_UNITS CMS
FLOW_ROUTING DYNWAVE
START_DATE 06/01/2026
END_DATE 06/01/2026
END_TIME 08:00
ROUTING_STEP 2
VARIABLE_STEP 0
"""


class Run(NamedTuple):
    """Each has a value for every decision."""

    nodes: dict
    links: dict
    flooded: np.ndarray
    outflow: np.ndarray
    balance: dict

    def node(self, name, key="depth"):
        return np.array([state[key] for state in self.nodes[name]])

    def link(self, name, key="flow"):
        return np.array([state[key] for state in self.links[name]])


def run(path, simulator, settings=None, **keys):
    """Play under the model's own control, or with `settings` by link."""
    agents = (
        {"agents": {link: {"link_id": link} for link in settings}}
        if settings
        else {"watch_only": True}
    )
    with SWMMEngine(path, agents | keys | {"simulator": simulator}) as engine:
        nodes = {node.id: [] for node in engine.network.nodes}
        links = {link.id: [] for link in engine.network.links}
        readings = []
        for link, setting in (settings or {}).items():
            engine.apply_action(link, setting)
        while not engine.ended:
            engine.step()
            readings.append(engine.now)
            for name, states in nodes.items():
                states.append(engine.get_node_state(name))
            for name, states in links.items():
                states.append(engine.get_link_state(name))
        totals = np.array(readings)
        return Run(
            nodes,
            links,
            totals[:, FLOODED],
            totals[:, OUTFLOW],
            engine.get_system_stats()["routing"],
        )


def on_both(folder, text, settings=None, **keys):
    path = write(folder, text)
    return run(path, "swmm", settings, **keys), run(path, "twin", settings, **keys)


def watched_on_both(folder, text, kind, name, pollutant=None):
    """Return a quantity's value after each decision, on SWMM and on the twin."""
    found = []
    for simulator in ("swmm", "twin"):
        engine = SWMMEngine(write(folder, text), {"watch_only": True, "simulator": simulator})
        network = engine.network
        element = (network.links if kind.startswith(("link", "pump")) else network.nodes).find(name)
        place = engine.watch(
            Quantity(kind, element, pollutant and network.pollutants.find(pollutant))
        )
        with engine:
            values = []
            while not engine.ended:
                engine.step()
                values.append(engine.now[place])
        found.append(np.array(values))
    return found


def steps(low, high):
    """Four hours of one inflow into Up, and four of another."""
    return (
        f"[INFLOWS]\nUp FLOW Steps\n[TIMESERIES]\nSteps 0 0 0.2 {low} 4 {low} 4.2 {high} 8 {high}\n"
    )


def generated(rng, count=25):
    """Return a random looped network with every kind of link, and the ids of its actuators."""
    rows = {name: [] for name in ("JUNCTIONS", "STORAGE", "CONDUITS", "PUMPS", "ORIFICES", "WEIRS")}
    rows |= {"OUTLETS": [], "XSECTIONS": [], "LOSSES": [], "INFLOWS": []}
    inverts, actuators = np.sort(rng.uniform(0, 6, count)), []
    for node, invert in enumerate(inverts):
        depth = rng.uniform(1, 3)
        if rng.random() < 0.3:
            shape = f"FUNCTIONAL {rng.uniform(0, 50)} 1 20 0 1 0 {rng.choice([0, 20])} 0"
            rows["STORAGE"].append(f"N{node} {invert} {depth} {rng.uniform(0, depth)} {shape}")
        else:
            rows["JUNCTIONS"].append(
                f"N{node} {invert} {depth} 0 {rng.choice([0, 5])} {rng.choice([0, 100])}"
            )
        rows["INFLOWS"].append(
            f"N{node} FLOW Wave FLOW 1 {rng.uniform(0, 0.15)} {rng.choice([0, 0.002, -0.002])}"
        )
    pairs = [(node, rng.integers(max(node - 4, 0), node)) for node in range(1, count)]
    pairs += [rng.choice(count, 2, replace=False) for _ in range(4)]
    for number, (upper, lower) in enumerate(pairs):
        name, size, flap = f"L{number}", rng.uniform(0.2, 0.9), rng.choice(["YES", "NO", "NO"])
        link = f"{name} N{upper} N{lower}"
        kind = rng.choice(
            ["CONDUITS", "PUMPS", "ORIFICES", "WEIRS", "OUTLETS"], p=[0.6, 0.1, 0.1, 0.1, 0.1]
        )
        offsets = f"{rng.choice([0, 0.2])} {rng.choice([0, 0.5])}"
        details = {
            "CONDUITS": f"{rng.uniform(20, 300)} 0.013 {offsets}",
            "PUMPS": f"{rng.choice(['ByHead', 'ByDepth'])} ON 0.8 0.2",
            "ORIFICES": f"{rng.choice(['SIDE', 'BOTTOM'])} 0 0.6 {flap} {rng.choice([0, 0.1])}",
            "WEIRS": f"{rng.choice(['TRANSVERSE', 'SIDEFLOW'])} 0.3 1.7 {flap}",
            "OUTLETS": f"0 FUNCTIONAL/HEAD 0.2 0.5 {flap}",
        }
        rows[kind].append(f"{link} {details[kind]}")
        if kind in ("CONDUITS", "ORIFICES", "WEIRS"):
            rows["XSECTIONS"].append(
                f"{name} {'RECT_OPEN' if kind == 'WEIRS' else 'CIRCULAR'} {size} 1 0 0"
            )
        if kind == "CONDUITS":
            rows["LOSSES"].append(f"{name} 0.5 0.5 0 {flap}")
        else:
            actuators.append(name)
    sections = "".join(
        f"[{name}]\n" + "".join(f"{row}\n" for row in each) for name, each in rows.items()
    )
    return (
        HEADER
        + f"""ALLOW_PONDING {rng.choice(["YES", "NO"])}
SURCHARGE_METHOD {rng.choice(["SLOT", "EXTRAN"])}
[EVAPORATION]
CONSTANT 10
{sections}[OUTFALLS]
Sea -1 TIDAL Tide NO
[CONDUITS]
Last N0 Sea 100 0.013 0 0
[XSECTIONS]
Last CIRCULAR 1 0 0 0
[CURVES]
ByHead PUMP3 0 0.3 8 0
ByDepth PUMP2 0.5 0.1 1 0.2
Tide TIDAL 0 -1 3 1.5 6 -1 24 -1
[TIMESERIES]
Wave 0 0 1 1 2 0.2 4 0 8 0
""",
        actuators,
    )
