"""A strict stand-in for standard TensorRT. Its engines are ONNX graphs, which ONNX Runtime runs.

As in the real library, a call that fails logs an error and returns None or False. Tests make one fail by
putting its name in `faults`.
"""

import ctypes
import json
import weakref
from enum import IntEnum
from types import SimpleNamespace

import cupy
import numpy as np
import onnxruntime

__version__ = "11.4.0"

faults = set()
builds = []
distort = np.asarray  # applied to the answers

NetworkDefinitionCreationFlag = IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1})


class ILogger:
    Severity = IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)


def _succeeds(logger, call, allowed=True):
    logger.log(ILogger.Severity.INFO, f"Entering {call}")
    if call in faults or not allowed:
        logger.log(ILogger.Severity.ERROR, f"Error Code 3:\n{call} failed")
        return False
    return True


class OnnxParser:
    def __init__(self, network, logger):
        self._network, self._logger = network, logger

    def parse(self, model):
        self._network.graph, self._network.parser = model, weakref.ref(self)
        return _succeeds(self._logger, "parse")


class _Profile(dict):
    def set_shape(self, input, min, opt, max):
        assert all(low <= best <= high for low, best, high in zip(min, opt, max, strict=True))
        self[input] = min, max


class _Config:
    __slots__ = ("profile",)  # it has no compute capabilities to set

    def add_optimization_profile(self, profile):
        self.profile = profile
        return 0


class Builder:
    create_optimization_profile, create_builder_config = _Profile, _Config

    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags=0):
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED, "version 10 would ignore the precision"
        return SimpleNamespace()

    def build_serialized_network(self, network, config):
        assert network.parser(), "the weights went with the parser"
        if not _succeeds(self._logger, "build_serialized_network"):
            return None
        builds.append(network.graph)
        return memoryview(json.dumps([_machine(), config.profile]).encode() + b"\n" + network.graph)


def _machine():
    return [__version__, cupy.gpu.compute_capability]


class Runtime:
    def __init__(self, logger):
        self.logger = logger

    def deserialize_cuda_engine(self, serialized_engine):
        header, graph = serialized_engine.split(b"\n", 1)
        machine, profile = json.loads(header)
        if not _succeeds(self.logger, "deserialize_cuda_engine", machine == _machine()):
            return None
        return _Engine(self, graph, profile)


class _Engine:
    def __init__(self, runtime, graph, profile):
        self.runtime, self.logger, self.profile = weakref.ref(runtime), runtime.logger, profile
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def create_execution_context(self):
        return _Context(self) if _succeeds(self.logger, "create_execution_context") else None


class _Context:
    def __init__(self, engine):
        self._engine, self._logger = weakref.ref(engine), engine.logger
        tensors = engine.session.get_inputs() + engine.session.get_outputs()
        assert all(tensor.type == "tensor(float)" for tensor in tensors)
        self._shapes, self._addresses = {tensor.name: tensor.shape for tensor in tensors}, {}

    def set_input_shape(self, name, shape):
        least, most = self._engine().profile[name]
        allowed = all(low <= side <= high for low, side, high in zip(least, shape, most, strict=True))
        if allowed:
            self._shapes[name] = shape
        return _succeeds(self._logger, "set_input_shape", allowed)

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return _succeeds(self._logger, "set_tensor_address", name in self._shapes and memory % 256 == 0)

    def execute_async_v3(self, stream_handle):
        assert self._engine(), "the context outlived its engine"
        assert self._engine().runtime(), "the engine outlived its runtime"
        stream, current = cupy.streams[stream_handle], cupy.cuda.get_current_stream()
        assert stream is not current, "the default stream holds up the whole device"
        assert stream.writes_awaited == current.writes, "the inputs may not have been written yet"
        shaped = all(isinstance(side, int) for shape in self._shapes.values() for side in shape)
        if started := _succeeds(self._logger, "execute_async_v3", shaped and len(self._addresses) == len(self._shapes)):
            stream.queue.append(self._run)
        return started

    def _run(self):
        tensors = {
            name: np.ctypeslib.as_array(ctypes.cast(self._addresses[name], ctypes.POINTER(ctypes.c_float)), shape)
            for name, shape in self._shapes.items()
        }
        answers = tensors.pop("answers")
        answers[:] = distort(self._engine().session.run(None, tensors)[0])
