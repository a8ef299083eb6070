"""Rewrite a convolutional network so that it ignores the padding after each row of a batch.

The runtime generates code for every new shape of input, which takes longer than running a few seconds of speech. With
a mask as a second input, a few shapes serve all lengths, and short inputs share a call. Only what looks along time
changes: a convolution must see zeros past a row's end, and an average or a count must leave the padding out.
A network with any other operation along time is not rewritten.
"""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from speaker_age.models.ports import last_frame_tensor, sizes_of
from speaker_age.models.segments import copy_late, segment_numbers

ROWS = 7  # stands for the batch's size while shapes are read, so that only time is of unknown size
MOST_OFFSET = 20  # frames that unpadded convolutions may use up: the shortest input must keep a step
ARITHMETIC = {"Add", "Subtract", "Multiply", "Divide", "Power", "Sqrt", "Relu", "PRelu", "Clamp", "Sigmoid", "Tanh"}
FRAME_BY_FRAME = ARITHMETIC | {"BatchNormInference", "Transpose", "Squeeze", "Unsqueeze"}
SPREADING = {"Broadcast", "Reshape", "Slice"}  # how averages of segments get back to their frames

# (offset, stride): step i of a tensor is valid if frame `offset + i * stride` of the input is not padding.
Steps = tuple[int, int]


class _Unmaskable(Exception):
    """Padding might change this network's output."""


class Masked(NamedTuple):
    model: Any  # also takes [B, T]: 1 for a frame and 0 for padding. Its second output is the trunk, if that is known
    pooling: Any  # from a trunk without padding to the embedding
    trunk: list[int] | None  # the time axis and the Steps of the tensor that the embedding is pooled from


def masked(model: Any, runtime: ModuleType) -> Masked | None:
    """The masked form of a model with input [B, T, F] and one output. None if padding might change that output."""
    model, rewriter = model.clone(), _Rewriter(runtime.opset13)
    try:
        _require([size is None for size in sizes_of(model.input())][1:] == [True, False])
        _require(model.input().element_type == runtime.Type.f32)
        model.reshape([ROWS, -1, sizes_of(model.input())[2]])
        trunk, pooling = last_frame_tensor(model), _pooling_of(model.clone(), runtime)
        for node in model.get_ordered_ops():
            rewriter.visit(node)
    except (_Unmaskable, RuntimeError):  # the runtime raises the latter if the batch size is fixed at one
        return None
    model.add_parameters([rewriter.mask])
    model.validate_nodes_and_infer_types()
    for averages, size, numbers in rewriter.segments:
        copy_late(averages, size, numbers, runtime.opset13)
    if trunk not in rewriter.steps:
        return Masked(_for_any_batch(model, runtime), None, None)
    model.add_results([runtime.opset13.result(trunk)])
    layout = [_time_axis(trunk), *rewriter.steps[trunk]]
    return Masked(_for_any_batch(model, runtime), _for_any_batch(pooling, runtime), layout)


def _pooling_of(model: Any, runtime: ModuleType) -> Any:
    trunk = last_frame_tensor(model)
    parameter = runtime.opset13.parameter(runtime.PartialShape([size or -1 for size in sizes_of(trunk)]), np.float32)
    for reader in trunk.get_target_inputs():
        reader.replace_source_output(parameter.output(0))
    return runtime.Model(model.get_results(), [parameter])


def _for_any_batch(model: Any, runtime: ModuleType) -> Any:
    for parameter in model.get_parameters():
        parameter.set_partial_shape(runtime.PartialShape([runtime.Dimension(), *list(parameter.partial_shape)[1:]]))
    model.validate_nodes_and_infer_types()
    return model


def _require(condition: object) -> None:
    if not condition:
        raise _Unmaskable


def _time_axis(port: Any) -> int:
    sizes = sizes_of(port)
    _require(sizes.count(None) == 1 and sizes[0] == ROWS)
    return sizes.index(None)


def _constant(port: Any) -> np.ndarray:
    _require(port.node.get_type_name() == "Constant")
    return port.node.get_data().ravel()


class _Rewriter:
    def __init__(self, ops: ModuleType) -> None:
        self.ops, self.mask = ops, ops.parameter([ROWS, -1], np.float32)
        self.steps: dict[Any, Steps] = {}  # of the tensors that run along the input's time
        self.data: set[Any] = set()  # every tensor that depends on the input's values
        self.lengths: set[Any] = set()  # the tensors that depend only on the input's length
        self.counts: set[Any] = set()  # lengths that were one real number, and are now one per row
        self.made: dict[tuple[Any, ...], Any] = {}  # new nodes, for reuse
        self.segments: list[tuple[Any, int, Any]] = []  # averages over segments, with what copy_late needs

    def visit(self, node: Any) -> None:
        kind, inputs = node.get_type_name(), node.input_values()
        data = [port for port in inputs if port in self.data]
        if self.counts.intersection(inputs):
            self._use_counts(node, bool(data))
        if kind == "Parameter":
            self.steps[node.output(0)] = 0, 1
            self.data.add(node.output(0))
        elif kind == "ShapeOf":
            if inputs[0].partial_shape.is_dynamic:
                self.lengths.add(node.output(0))
        elif data:
            self.data.update(node.outputs())
            _require(all(map(sizes_of, data)))
            if any(None in sizes_of(port) for port in data):
                self._along_time(node, {self.steps[port] for port in data if port in self.steps})
            else:
                _require(all(sizes_of(port)[:1] == [ROWS] for port in node.outputs()))
        elif self.lengths.intersection(inputs):
            if node.output(0).element_type.is_real():
                self._count(node)
            else:
                self.lengths.update(node.outputs())

    def _along_time(self, node: Any, steps: set[Steps]) -> None:
        """Rewrite or check a node whose input has a time axis. `steps` is empty downstream of segment averages."""
        kind, own, source = node.get_type_name(), node.get_attributes(), node.input_value(0)
        _require(len(steps) <= 1)
        if kind == "Convolution":
            self._convolution(node)
            return
        if kind == "AvgPool":  # whole segments, and what is left over
            _require(own["kernel"] == own["strides"] == [own["pads_end"][0] + 1] and own["pads_begin"] == [0])
            _require(own["exclude-pad"] and own["rounding_type"] == "floor" and _time_axis(source) == 2)
            self._average(node)
            return
        if kind == "ReduceMean":
            _require(list(_constant(node.input_value(1)) % len(sizes_of(source))) == [_time_axis(source)])
            self._average(node)
            return
        if kind == "Concat":
            _require(sizes_of(source)[own["axis"]] not in (None, ROWS))
        elif kind == "Pad":
            _require(not _constant(node.input_value(1)).any() and not _constant(node.input_value(2)).any())
        elif kind == "Reshape" and steps:  # time must stay the last axis, and whole
            before, after = (np.array(sizes_of(port)[:-1], float) for port in (source, node.output(0)))
            _require(before.prod() == after.prod())  # an unknown size is NaN
        else:
            _require(kind in FRAME_BY_FRAME or (kind in SPREADING and not steps))
        if steps:
            _time_axis(node.output(0))
            (self.steps[node.output(0)],) = steps

    def _convolution(self, node: Any) -> None:
        own, source = node.get_attributes(), node.input_value(0)
        axis = _time_axis(source) - 2
        _require(axis >= 0 and own["auto_pad"] == "explicit")
        stride, before, after = (own[name][axis] for name in ("strides", "pads_begin", "pads_end"))
        reach = (node.input_value(1).shape[axis + 2] - 1) * own["dilations"][axis]
        _require(reach >= before + after and (source in self.steps or (reach, stride) == (0, 1)))
        if after:
            node.input(0).replace_source_output(self._zeroed(source))
        if source in self.steps:
            offset, last_stride = self.steps[source]
            offset += (reach - before - after) * last_stride
            _require(offset <= MOST_OFFSET)
            self.steps[node.output(0)] = offset, stride * last_stride

    def _average(self, node: Any) -> None:
        """Make an average ignore the padding: the mean of the zeroed tensor, divided by the mean of the mask."""
        source, readers = node.input_value(0), node.output(0).get_target_inputs()
        node.input(0).replace_source_output(self._zeroed(source))
        mask, own = self._mask_of(source), node.get_attributes()
        if (key := (mask, repr(own))) not in self.made:
            if node.get_type_name() == "AvgPool":
                share = self.ops.avg_pool(mask, own["strides"], [0], own["pads_end"], own["kernel"], True)
            else:
                share = self.ops.reduce_mean(mask, node.input_value(1), own["keep_dims"])
            self.made[key] = self.ops.maximum(share, np.float32(1e-6))  # a segment may be all padding
        mended = self.ops.divide(node, self.made[key]).output(0)
        self.data.add(mended)
        for reader in readers:
            reader.replace_source_output(mended)
        if node.get_type_name() == "AvgPool":
            (size,) = own["kernel"]
            if (key := (mask, size)) not in self.made:
                self.made[key] = segment_numbers(mask, size, self.ops)
            self.segments.append((mended, size, self.made[key]))

    def _count(self, node: Any) -> None:
        """Replace a length that is used as a real number, as in an unbiased variance, by each row's unpadded length."""
        _require(node.get_type_name() == "Convert")
        length = node.input_value(0).node
        if length.get_type_name() == "ReduceProd":
            length = length.input_value(0).node
        _require(length.get_type_name() == "Gather" and length.input_value(0).node.get_type_name() == "ShapeOf")
        source = length.input_value(0).node.input_value(0)
        _require(list(_constant(length.input_value(1)) % len(sizes_of(source))) == [_time_axis(source)])
        counts = self.ops.reduce_sum(self._mask_of(source), list(range(1, len(sizes_of(source))))).output(0)
        self.counts.add(counts)
        node.output(0).replace(counts)

    def _use_counts(self, node: Any, is_data: bool) -> None:
        _require(node.get_type_name() in ARITHMETIC)
        rank = len(sizes_of(node.output(0)))
        if not is_data:
            _require(not rank)
            self.counts.add(node.output(0))
            return
        for port in node.inputs():
            if (source := port.get_source_output()) in self.counts:
                port.replace_source_output(self.ops.reshape(source, [-1] + [1] * (rank - 1), False).output(0))

    def _mask_of(self, port: Any) -> Any:
        """The mask at this tensor's steps, shaped to broadcast against the tensor."""
        _require(port in self.steps)
        (offset, stride), axis, rank = self.steps[port], _time_axis(port), len(sizes_of(port))
        if (key := (offset, stride, axis, rank)) not in self.made:
            steps = self.ops.slice(self.mask, [offset], [np.iinfo(np.int32).max], [stride], [1])
            self.made[key] = self.ops.unsqueeze(steps, [other for other in range(1, rank) if other != axis]).output(0)
        return self.made[key]

    def _zeroed(self, port: Any) -> Any:
        if (key := (port,)) not in self.made:
            self.made[key] = self.ops.multiply(port, self._mask_of(port)).output(0)
        return self.made[key]
