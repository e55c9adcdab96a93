"""The state of a simulation as a small table."""

from swmm_gym.engine.meters import Meter
from swmm_gym.engine.panel import FLOODED, Panel


def describe(panel: Panel) -> str:
    engine = panel.engine
    width = max(map(len, ["agent", *engine.agents]))
    rows = []
    for name, agent in engine.agents.items():
        meters = (
            Meter("link_setting", agent.link),
            Meter("link_flow", agent.link),
            Meter("node_depth", agent.upstream),
            Meter("node_depth", agent.downstream),
        )
        values = "".join(f"{engine.read(meter):14.3f}" for meter in meters)
        rows.append(f"{name:{width}}  {agent.type:8}{values}")
    columns = "".join(f"{x:>14}" for x in ("setting", "flow m3/s", "upstream m", "downstream m"))
    return "\n".join(
        [
            f"{engine.get_current_time()}   rain {engine.get_rainfall():.1f} mm/h   "
            f"flooded so far {panel.now[FLOODED]:,.1f} m3",
            f"{'agent':{width}}  {'type':8}{columns}",
            *rows,
        ]
    )
