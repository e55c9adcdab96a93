"""The user's own model, with level rules as its [CONTROLS]."""

from collections import Counter
from pathlib import Path

from swmm_gym.engine.agents import Agent, find_agents
from swmm_gym.env.scenario import Scenario
from swmm_gym.errors import ConfigError, ModelError
from swmm_gym.files import decode, guess_encoding, read_bytes
from swmm_gym.model.clock import format_time, parse_time
from swmm_gym.model.inp import fold
from swmm_gym.model.rewriting import Rewriter
from swmm_gym.policy.rules import LevelRules
from swmm_gym.policy.rules_in_words import in_words
from swmm_gym.studies.controls_text import ControlsText

_CUT_OUT = 0.05  # m; pumps that share a well would make water below it


def check_target(scenario: Scenario, path: Path) -> None:
    """Refuse what `write_rules` would, before any tuning."""
    source = scenario.model.source
    if scenario.config.rate_limit:
        raise ConfigError("SWMM's rules cannot keep a rate_limit: remove it, and train again")
    if len(source.digests) > 1 and path.resolve().parent != source.path.resolve().parent:
        raise ConfigError(f"the model names other files: write the new one in {source.path.parent}")


def write_rules(rules: LevelRules, scenario: Scenario, path: Path) -> list[str]:
    """Write a new file, and return what its user should know."""
    check_target(scenario, path)
    config, source = scenario.config, scenario.model.source
    data = read_bytes(source.path)
    encoding = config.encoding or guess_encoding(data) or "utf-8"
    rewriter = Rewriter(decode(data, source.path, ModelError, encoding))
    agents = find_agents(config, scenario.model.network)
    steering = [agents[name] for name in rules.rules]

    rewriter.drop_actions(agent.link.id for agent in steering)
    _drop_pump_depths(rewriter, steering, source.units.length)
    text = ControlsText(rewriter.inp, source.units.length, config.safety)
    for agent, sentence in zip(steering, in_words(rules, agents)):
        text.add(rules.rules[agent.name], agent, sentence)
    rewriter.append("CURVES", text.curves)
    rewriter.append("CONTROLS", text.controls)
    notes = _set_rule_step(rewriter, config.time_sync.decision_interval) if steering else []
    if config.solver_options or config.hotstart_file or config.time_sync.swmm_step:
        notes.append(
            "The config's solver_options, hotstart_file and swmm_step are not in the file."
        )
    with path.open("xb") as file:
        file.write(rewriter.text.encode(encoding))
    return notes


def _drop_pump_depths(rewriter: Rewriter, steering: list[Agent], length: float) -> None:
    pumps, owned = rewriter.inp.rows("PUMPS"), {fold(agent.link.id) for agent in steering}
    at_well = Counter(fold(row.word(1)) for row in pumps)
    for row in pumps:
        shutoff = _CUT_OUT / length if at_well[fold(row.word(1))] > 1 else 0
        if fold(row.word(0)) in owned and (shutoff or any(map(float, row.words[5:7]))):
            kept = [*row.words[:3], row.word(3) or "*", row.word(4) or "ON"]
            rewriter.replace(row, " ".join([*kept, "0", f"{shutoff:.3g}"]))


def _set_rule_step(rewriter: Rewriter, seconds: int) -> list[str]:
    """It holds for all rules, so it stays as it is while any of the model's own remain."""
    row = rewriter.inp.option_row("RULE_STEP")
    if parse_time(row.word(1) or "0") == seconds:
        return []
    if rewriter.has_rules:
        return [
            f"The new rules were tuned to act every {seconds} s. They act as often as the model's "
            "other rules, whose RULE_STEP is kept, so check the result in SWMM."
        ]
    line = f"RULE_STEP {format_time(seconds)}"
    if row.line:
        rewriter.replace(row, line)
    else:
        rewriter.append("OPTIONS", [line])
    return []
