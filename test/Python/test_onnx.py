"""The onnx package's own node tests, with its own comparison and tolerances."""

import onnx_adapter
import pytest
from onnx.backend.test.case import node
from onnx.backend.test.case.node import attention, flexattention, rotaryembedding  # noqa: F401
from onnx.backend.test.runner import Runner

# Those imports have registered the cases. The "expanded" ones hold other ops in the node's place.
CASES = [case for case in node._NodeTestCases if "_expanded" not in case.name]


def test_every_op_has_cases():
    assert {case.model.graph.node[0].op_type for case in CASES} == set(onnx_adapter.OPS)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case):
    (the_node,) = case.model.graph.node
    for inputs, expected in case.data_sets:
        outputs = onnx_adapter.run(the_node, inputs)
        Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
