"""A builder of ONNX graphs, with NumPy-like expressions on symbolic tensors.

Constants are stored once, in the narrowest type that holds them exactly. Operators whose inputs
are all constant go to the outermost graph, where a runtime folds them when it loads the file.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

_ML_DOMAIN, RUNTIME_DOMAIN = "ai.onnx.ml", "com.microsoft"
_OPSET_VERSIONS = {"": 21, _ML_DOMAIN: 4, RUNTIME_DOMAIN: 1}
_IR_VERSION = 10
_STORAGE_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.float16, np.int32, np.float32)
# For a smaller constant, the Cast node would take more bytes than it saves.
_MIN_NARROWED_BYTES = 96

type Operand = Tensor | np.ndarray | np.generic | float | str | Sequence[float]
type Shape = Sequence[int | str]


def _define_operator(
    op_type: str, dtype: DTypeLike | None = None, *, reflected: bool = False
) -> Callable[..., Tensor]:
    def apply(self: Tensor, *others: Operand) -> Tensor:
        operands = [self, *(self.graph.to_tensor(other, self.dtype) for other in others)]
        return self.graph.apply(op_type, *operands[:: -1 if reflected else 1], dtype=dtype)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value in a graph. The other operand of an operator is converted to its `dtype`."""

    graph: Graph
    name: str
    dtype: np.dtype
    is_constant: bool = False

    __array_ufunc__ = None  # `array * tensor` then calls `__rmul__`.
    __add__ = __radd__ = _define_operator("Add")
    __mul__ = __rmul__ = _define_operator("Mul")
    __sub__, __rsub__ = _define_operator("Sub"), _define_operator("Sub", reflected=True)
    __truediv__, __rtruediv__ = _define_operator("Div"), _define_operator("Div", reflected=True)
    __mod__, log = _define_operator("Mod"), _define_operator("Log")
    __matmul__ = _define_operator("MatMul")
    __rmatmul__ = _define_operator("MatMul", reflected=True)
    __gt__, __ge__ = _define_operator("Greater", bool), _define_operator("GreaterOrEqual", bool)
    __lt__, __le__ = _define_operator("Less", bool), _define_operator("LessOrEqual", bool)
    __and__, __or__ = _define_operator("And"), _define_operator("Or")
    __invert__, __abs__ = _define_operator("Not"), _define_operator("Abs")
    equal = _define_operator("Equal", bool)
    minimum, maximum = _define_operator("Min"), _define_operator("Max")
    power, floor = _define_operator("Pow"), _define_operator("Floor")
    exp, sqrt, tanh = _define_operator("Exp"), _define_operator("Sqrt"), _define_operator("Tanh")
    sin, cos, sigmoid = (
        _define_operator("Sin"),
        _define_operator("Cos"),
        _define_operator("Sigmoid"),
    )
    softmax, transpose = _define_operator("Softmax"), _define_operator("Transpose")

    def astype(self, dtype: DTypeLike) -> Tensor:
        if self.dtype == dtype:
            return self
        return self.graph.apply("Cast", self, dtype=dtype, to=_get_element_type(dtype))

    def clip(self, low: Operand, high: Operand) -> Tensor:
        if np.isscalar(low) and np.isscalar(high):
            return self.graph.apply("Clip", self, *np.array([low, high], self.dtype))
        return self.maximum(low).minimum(high)

    def reshape(self, *shape: int) -> Tensor:
        """A size of 0 keeps the size of that axis."""
        return self.graph.apply("Reshape", self, np.array(shape, np.int64))

    def take(self, indices: Tensor | np.ndarray | Sequence[int] | int, axis: int = 0) -> Tensor:
        indices = indices if isinstance(indices, Tensor) else np.asarray(indices, np.int32)
        return self.graph.apply("Gather", self, indices, axis=axis)

    def take_elements(self, indices: Tensor | np.ndarray) -> Tensor:
        """`take` for two vectors, for which it is several times faster."""
        indices = indices if isinstance(indices, Tensor) else indices.astype(np.int32)
        return self.graph.apply("GatherElements", self, indices)

    def dot_rows(self, matrix: Operand, bias: Operand | None = None) -> Tensor:
        """`self @ matrix.T + bias` for 2-D tensors. `matrix @ vector` is many times slower."""
        operands = [self.graph.to_tensor(x, self.dtype) for x in (matrix, bias) if x is not None]
        return self.graph.apply("Gemm", self, *operands, transB=1)

    def reduce(self, operation: str, axis: int = -1, *, keepdims: bool = False) -> Tensor:
        """Apply the operator `Reduce{operation}`, such as `ReduceSum`."""
        axes = np.array([axis], np.int64)
        return self.graph.apply(f"Reduce{operation}", self, axes, keepdims=int(keepdims))

    def argmax(self) -> Tensor:
        """The first index of the maximum along the last axis."""
        return self.graph.apply("ArgMax", self, dtype=np.int64, axis=-1, keepdims=0)

    def look_up(self, codes: Mapping[Any, int]) -> Tensor:
        """The int64 code of each value, or -1 if `codes` lacks it. `codes` must not be empty."""
        keys = numpy_helper.from_array(np.array(list(codes), self.dtype))
        return self.graph.apply(
            "LabelEncoder",
            self,
            dtype=np.int64,
            domain=_ML_DOMAIN,
            keys_tensor=keys,
            values_int64s=list(codes.values()),
            default_int64=-1,
        )

    def select(self, if_true: Operand, if_false: Operand) -> Tensor:
        """`np.where` with this condition. The result is float64 unless an operand is a tensor."""
        tensors = [each for each in (if_true, if_false) if isinstance(each, Tensor)]
        dtype = tensors[0].dtype if tensors else np.float64
        operands = [self.graph.to_tensor(each, dtype) for each in (if_true, if_false)]
        return self.graph.apply("Where", self, *operands, dtype=dtype)


def concatenate(tensors: Sequence[Tensor], axis: int = -1) -> Tensor:
    return tensors[0].graph.apply("Concat", *tensors, axis=axis) if tensors[1:] else tensors[0]


def add_tensors(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0].graph.apply("Sum", *tensors) if tensors[1:] else tensors[0]


@dataclass
class _Scope:
    nodes: list[onnx.NodeProto] = field(default_factory=list)
    results: dict[object, Tensor] = field(default_factory=dict)
    """The outputs by operator, inputs and attributes, so that none is computed twice."""


class Graph:
    """Collects the nodes of one model. No generated name is among `reserved_names`."""

    def __init__(self, reserved_names: Iterable[str] = ()) -> None:
        reserved = set(reserved_names)
        self._names = (name for index in count() if (name := f"_{index:x}") not in reserved)
        self._scopes = [_Scope()]
        self._inputs: list[onnx.ValueInfoProto] = []
        self._initializers: list[onnx.TensorProto] = []
        self._domains = {""}

    def add_input(self, name: str, dtype: DTypeLike, shape: Shape) -> Tensor:
        tensor = Tensor(self, name, np.dtype(dtype))
        self._inputs.append(_describe_tensor(tensor, shape))
        return tensor

    def to_tensor(self, value: Any, dtype: DTypeLike | None = None) -> Tensor:
        """Convert a tensor to `dtype`, or add an array as a constant."""
        if isinstance(value, Tensor):
            return value if dtype is None else value.astype(dtype)
        array, results = np.asarray(value, dtype), self._scopes[0].results
        stored = _narrow_array(array)
        content = tuple(stored.flat) if stored.dtype == object else stored.tobytes()
        if (key := (stored.dtype, stored.shape, content)) not in results:
            results[key] = Tensor(self, next(self._names), stored.dtype, is_constant=True)
            self._initializers.append(numpy_helper.from_array(stored, results[key].name))
        return results[key].astype(array.dtype)

    def apply(
        self,
        op_type: str,
        *operands: Operand,
        dtype: DTypeLike | None = None,
        domain: str = "",
        **attributes: Any,
    ) -> Tensor:
        """Add a node with one output, which by default has the type of the first operand."""
        inputs = [self.to_tensor(operand) for operand in operands]
        names, is_constant = [each.name for each in inputs], all(x.is_constant for x in inputs)
        scope = self._scopes[0 if is_constant else -1]
        if (key := (op_type, *names, repr(attributes))) not in scope.results:
            name, dtype = next(self._names), np.dtype(dtype or inputs[0].dtype)
            scope.results[key] = Tensor(self, name, dtype, is_constant)
            node = helper.make_node(op_type, names, [name], domain=domain or None, **attributes)
            scope.nodes.append(node)
            self._domains.add(domain)
        return scope.results[key]

    def map_rows(self, function: Callable[..., list[Tensor]], *matrices: Tensor) -> list[Tensor]:
        """Call `function` on each row of the `matrices`, and stack its outputs."""
        # Unlike Scan, Loop accepts zero rows.
        row_count = self.apply("Shape", matrices[0], dtype=np.int64).take(0)
        index, condition = (Tensor(self, next(self._names), np.dtype(t)) for t in ("int64", "bool"))
        body, (_, *outputs) = self._build_subgraph(
            lambda: [condition, *function(*(matrix.take(index) for matrix in matrices))]
        )
        body.input.extend([_describe_tensor(index, []), _describe_tensor(condition, [])])
        return self._add_control_flow("Loop", [row_count, self.to_tensor(True)], outputs, body=body)

    def branch(
        self,
        condition: Tensor,
        if_true: Callable[[], list[Tensor]],
        if_false: Callable[[], list[Tensor]],
    ) -> list[Tensor]:
        """Evaluate only one of two functions. `condition` has one element."""
        then_branch, outputs = self._build_subgraph(if_true)
        else_branch, _ = self._build_subgraph(if_false)
        branches = {"then_branch": then_branch, "else_branch": else_branch}
        return self._add_control_flow("If", [condition], outputs, **branches)

    def build_model(self, outputs: dict[str, tuple[Tensor, Shape]]) -> onnx.ModelProto:
        nodes, descriptions = self._scopes[0].nodes, []
        for name, (tensor, shape) in outputs.items():
            nodes = [*nodes, helper.make_node("Identity", [tensor.name], [name])]
            descriptions.append(_describe_tensor(Tensor(self, name, tensor.dtype), shape))
        graph = helper.make_graph(nodes, "model", self._inputs, descriptions, self._initializers)
        _remove_unused_values(graph)
        opsets = [helper.make_opsetid(d, _OPSET_VERSIONS[d]) for d in sorted(self._domains)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _build_subgraph(
        self, function: Callable[[], list[Tensor]]
    ) -> tuple[onnx.GraphProto, list[Tensor]]:
        self._scopes.append(_Scope())
        # A subgraph must compute its outputs itself, even those that an outer graph has.
        outputs = []
        for result in function():
            outputs.append(Tensor(self, next(self._names), result.dtype))
            node = helper.make_node("Identity", [result.name], [outputs[-1].name])
            self._scopes[-1].nodes.append(node)
        descriptions = [_describe_tensor(output, None) for output in outputs]
        nodes = self._scopes.pop().nodes
        return helper.make_graph(nodes, next(self._names), [], descriptions), outputs

    def _add_control_flow(
        self, op_type: str, inputs: list[Tensor], templates: list[Tensor], **attributes: Any
    ) -> list[Tensor]:
        outputs = [Tensor(self, next(self._names), each.dtype) for each in templates]
        input_names, output_names = [x.name for x in inputs], [x.name for x in outputs]
        node = helper.make_node(op_type, input_names, output_names, **attributes)
        self._scopes[-1].nodes.append(node)
        return outputs


def _get_element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _describe_tensor(tensor: Tensor, shape: Shape | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(tensor.name, _get_element_type(tensor.dtype), shape)


def _narrow_array(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind in "iuf" and array.nbytes >= _MIN_NARROWED_BYTES:
        for dtype in map(np.dtype, _STORAGE_TYPES):
            if dtype.itemsize < array.itemsize and (dtype.kind != "f" or array.dtype.kind == "f"):
                with np.errstate(invalid="ignore", over="ignore"):
                    narrowed = array.astype(dtype)
                if np.array_equal(narrowed, array):
                    return narrowed
    return array


def _remove_unused_values(graph: onnx.GraphProto) -> set[str]:
    """Delete the nodes and constants that no output depends on, and return the used names."""
    used = {output.name for output in graph.output}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if used.isdisjoint(node.output):
            del graph.node[index]
            continue
        used.update(node.input)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                used |= _remove_unused_values(attribute.g)
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    return used
