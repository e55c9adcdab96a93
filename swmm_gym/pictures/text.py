"""The state of a simulation as a small table."""

from swmm_gym.engine.engine import SWMMEngine
from swmm_gym.simulator.readings import FLOODED, Quantity


def describe(engine: SWMMEngine) -> str:
    width = max(map(len, ["agent", *engine.agents]))
    rows = []
    for name, agent in engine.agents.items():
        quantities = (
            Quantity("link_setting", agent.link),
            Quantity("link_flow", agent.link),
            Quantity("node_depth", agent.upstream),
            Quantity("node_depth", agent.downstream),
        )
        values = "".join(f"{engine.read(quantity):14.3f}" for quantity in quantities)
        rows.append(f"{name:{width}}  {agent.type:8}{values}")
    columns = "".join(f"{x:>14}" for x in ("setting", "flow m3/s", "upstream m", "downstream m"))
    return "\n".join(
        [
            f"{engine.get_current_time()}   rain {engine.get_rainfall():.1f} mm/h   "
            f"flooded so far {(engine.now[FLOODED] if engine.now else 0):,.1f} m3",
            f"{'agent':{width}}  {'type':8}{columns}",
            *rows,
        ]
    )
