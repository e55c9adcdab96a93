"""A deployed controller as an ONNX graph: `readings` in SI go in, and `settings` come out."""

import json
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from swmm_gym import __version__
from swmm_gym.policy.actor import Actor
from swmm_gym.policy.wiring import TIE, Wiring

# Those of ONNX 1.8, so that old runtimes load the file too.
_OPSET, _IR_VERSION = 13, 7


class _Graph:
    """Collects nodes and constants. As in ONNX, a tensor is known by its name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, values: Any, dtype: type = np.float32) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def apply(self, operator: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def columns(self, table: str, positions: Any) -> str:
        return self.apply("Gather", table, self.constant(positions, np.int64), axis=1)

    def clip(self, values: str, limit: float) -> str:
        return self.apply("Clip", values, self.constant(-limit), self.constant(limit))


def onnx_model(wiring: Wiring, actor: Actor) -> onnx.ModelProto:
    """Return the model. Its tensors have a row for each case, and its metadata name the columns."""
    graph = _Graph()
    inputs = _scaled(graph, "readings", wiring)
    actions = _actions(graph, inputs, actor)
    settings = _settings(graph, actions, wiring)
    lacking = _lacks_a_reading(graph, "readings", wiring.needs(actor))
    graph.apply("Where", lacking, graph.constant(np.nan), settings, name="settings")
    body = helper.make_graph(
        graph.nodes,
        "controller",
        inputs=[_table("readings", len(wiring.sensors))],
        outputs=[_table("settings", len(wiring.actuators))],
        initializer=graph.constants,
    )
    model = helper.make_model(
        body,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="swmm_gym",
        producer_version=__version__,
    )
    helper.set_model_props(model, _metadata(wiring))
    return model


def _table(name: str, columns: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", columns])


def _scaled(graph: _Graph, readings: str, wiring: Wiring) -> str:
    values = graph.columns(readings, wiring.input_sensors)
    centered = graph.apply("Sub", values, graph.constant(wiring.centers))
    scaled = graph.apply("Div", centered, graph.constant(wiring.spreads))
    return graph.clip(scaled, wiring.clip) if wiring.clip else scaled


def _actions(graph: _Graph, inputs: str, actor: Actor) -> str:
    """What calling an `Actor` does."""
    outputs = []
    for layers, positions in zip(actor.networks, actor.input_positions):
        values = graph.columns(inputs, positions)
        for depth, (weights, biases) in enumerate(layers):
            if depth > 0:
                values = graph.apply("Tanh", values)
            values = graph.apply("Gemm", values, graph.constant(weights.T), graph.constant(biases))
        outputs.append(values)
    return graph.clip(graph.apply("Concat", *outputs, axis=1), 1)


def _settings(graph: _Graph, actions: str, wiring: Wiring) -> str:
    """What `Actuator.setting` does, for all agents at once."""
    actuators = wiring.actuators.values()
    low = graph.constant([each.low for each in actuators])
    high = graph.constant([each.high for each in actuators])
    span = graph.constant([each.high - each.low for each in actuators])
    stepped = graph.constant([each.steps is not None for each in actuators], bool)
    gaps = graph.constant([each.steps - 1 if each.steps else 1 for each in actuators])
    half = graph.constant(0.5)

    share = graph.apply("Add", graph.apply("Mul", actions, half), half)
    in_steps = graph.apply("Mul", share, gaps)
    nearest_step = graph.apply("Floor", graph.apply("Add", in_steps, graph.constant(0.5 + TIE)))
    share = graph.apply("Where", stepped, graph.apply("Div", nearest_step, gaps), share)
    settings = graph.apply("Add", low, graph.apply("Mul", span, share))
    return graph.apply("Min", settings, high)


def _lacks_a_reading(graph: _Graph, readings: str, needs: np.ndarray) -> str:
    """Tell it for each agent. NaN cannot be left to spread: a runtime's Clip may hide it."""
    missing = graph.apply("Or", graph.apply("IsNaN", readings), graph.apply("IsInf", readings))
    ones_where_missing = graph.apply("Cast", missing, to=TensorProto.FLOAT)
    counts = graph.apply("MatMul", ones_where_missing, graph.constant(needs.T))
    return graph.apply("Greater", counts, graph.constant(0))


def _metadata(wiring: Wiring) -> dict[str, str]:
    """Each value is JSON. Columns are lists, since not every language keeps an object's order."""
    facts = {
        "readings": [{"name": name} | each.to_dict() for name, each in wiring.sensors.items()],
        "settings": [{"name": name} | each.to_dict() for name, each in wiring.actuators.items()],
        "decision_interval": wiring.decision_interval,
        "not_applied": wiring.not_applied,
    }
    return {key: json.dumps(value) for key, value in facts.items()}
