"""Level rules as sentences for an operator."""

from swmm_gym.engine.agents import Agent
from swmm_gym.policy.rules import LevelRules, Rule


def in_words(rules: LevelRules, agents: dict[str, Agent]) -> list[str]:
    """Return a line for each link that has a rule, and one for all the others."""
    lines = [
        f"{agents[name].type.capitalize()} {agents[name].link.id}: {_sentence(rule, agents[name])}"
        for name, rule in rules.rules.items()
    ]
    if others := [agent.link.id for name, agent in agents.items() if name not in rules.rules]:
        lines.append(f"Left as the model has them: {', '.join(others)}.")
    return lines


def thresholds(rule: Rule, node: str) -> tuple[float, float]:
    """Return the depths at a node, with all others at zero, where the signal is 0 and 1."""
    return -rule.base / rule.gains[node], (1 - rule.base) / rule.gains[node]


def _sentence(rule: Rule, agent: Agent) -> str:
    if not rule.gains:
        return f"keep at {agent.nearest(agent.low + rule.base * (agent.high - agent.low)):.0%}."
    main = max(rule.gains, key=lambda node: abs(rule.gains[node]))
    if rule.switches and agent.upstream.id in rule.gains:
        main = agent.upstream.id
    depths = thresholds(rule, main)
    if agent.steps == 2 and not rule.switches:  # it is rounded, and so switches halfway
        depths = (sum(depths) / 2,) * 2
    at_low, at_high = (f"{depth:.2f} m" for depth in depths)
    level = f"the depth in {main}"
    for node, gain in rule.gains.items():
        if node != main:
            share = gain / rule.gains[main]
            level += f" {'plus' if share > 0 else 'minus'} {abs(share):.2g} times that in {node}"
    if rule.switches or agent.steps == 2:
        rises, falls = ("above", "below") if rule.gains[main] > 0 else ("below", "above")
        on, off = ("start", "stop") if agent.type == "pump" else ("open", "close")
        return f"{on} when {level} is {rises} {at_high}; {off} when it is {falls} {at_low}."
    ends = f"{agent.low:.0%} at {at_low} and {agent.high:.0%} at {at_high}"
    manner = f"in {agent.steps} even steps" if agent.steps else "evenly"
    return f"follow {level}, {manner} between {ends}."
