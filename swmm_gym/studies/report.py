"""The report: one HTML file that needs no other."""

from swmm_gym.controllers.registry import REFERENCE
from swmm_gym.pictures.style import house_style
from swmm_gym.studies import charts
from swmm_gym.studies.comparison import Comparison
from swmm_gym.studies.page import embedded, render_page
from swmm_gym.studies.table import comparison_table, conclusion

_MOST_NODES = 8


def render_report(results: Comparison) -> str:
    worst = int(results.values(REFERENCE, "return").argmin())
    with house_style():
        figures = {
            "comparison": embedded(charts.comparison(results)),
            "hydrographs": embedded(charts.hydrographs(results, worst)),
            "maps": embedded(charts.flood_maps(results)),
        }
    flooding = charts.mean_flooding(results)
    nodes = {node for volumes in flooding.values() for node in volumes}
    by_volume = sorted(nodes, key=lambda n: (-max(v.get(n, 0) for v in flooding.values()), n))
    by_return = sorted(results.asked, key=lambda policy: -results.values(policy, "return").mean())
    return render_page(
        "report.html.jinja",
        results=results,
        facts=results.stored(),
        table=comparison_table(results),
        figures=figures,
        conclusions=[conclusion(results, policy) for policy in by_return if policy != REFERENCE],
        worst=worst,
        flooding=flooding,
        flooded_nodes=by_volume[:_MOST_NODES],
        most_agents=charts.MOST_AGENTS,
    )
