"""The [OPTIONS] that a config may override."""

from collections.abc import Mapping

from swmm_gym.errors import ConfigError, unknown
from swmm_gym.model.clock import format_time

# Left out: units and offsets, which would reinterpret the file, and what the env itself sets.
TUNABLE = (
    *("FLOW_ROUTING", "ROUTING_STEP", "VARIABLE_STEP", "MINIMUM_STEP", "LENGTHENING_STEP"),
    *("WET_STEP", "DRY_STEP", "RULE_STEP", "MAX_TRIALS", "HEAD_TOLERANCE", "MIN_SURFAREA"),
    *("MIN_SLOPE", "INERTIAL_DAMPING", "NORMAL_FLOW_LIMITED", "SURCHARGE_METHOD", "ALLOW_PONDING"),
    *("IGNORE_QUALITY", "IGNORE_RAINFALL", "IGNORE_SNOWMELT", "IGNORE_GROUNDWATER", "IGNORE_RDII"),
    *("DRY_DAYS", "END_DATE", "END_TIME"),
)


def solver_options(given: Mapping[str, str | bool], swmm_step: int | None) -> dict[str, str]:
    options = {}
    for key, value in given.items():
        if key.upper() not in TUNABLE:
            raise ConfigError("solver_options: " + unknown("option", key, TUNABLE))
        word = str(value).upper()
        if len(word.replace(";", " ").split()) != 1:
            raise ConfigError(f"solver_options.{key}: expected one word, not {value!r}")
        options[key.upper()] = {"TRUE": "YES", "FALSE": "NO"}.get(word, word.strip())
    if swmm_step:
        if "ROUTING_STEP" in options:
            raise ConfigError(
                "time_sync.swmm_step and solver_options.ROUTING_STEP exclude each other"
            )
        options["ROUTING_STEP"] = str(swmm_step)
    if "ROUTING_STEP" in options:  # SWMM refuses a routing step longer than its report step
        options["REPORT_STEP"] = format_time(max(swmm_step or 0, 86400))
    return options
