"""Standard TensorRT 10 and 11, and TensorRT for RTX, behind one face."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypeVar

from ...rig import HoloflowError
from ..shapes import LARGEST, SMALLEST_HOLOGRAM

Result = TypeVar("Result")

STANDARD, RTX = "TensorRT", "TensorRT for RTX"
FLAVOURS = {"tensorrt": STANDARD, "tensorrt_rtx": RTX, "tensorrt_rtx_bindings": RTX}  # by module, best first


class TensorRT:
    """The library logs its failures and returns None or False. Here they raise, with the reason that was logged."""

    def __init__(self, module: str) -> None:
        trt: Any = import_module(module)
        self._trt, self._flavour = trt, FLAVOURS[module]
        self.name = f"{self._flavour} {trt.__version__}"
        if self._flavour == STANDARD and int(trt.__version__.split(".")[0]) < 10:
            raise HoloflowError(f"{self.name} is too old: install version 10 or 11")
        errors: list[str] = []

        class Logger(trt.ILogger):
            def log(self, severity: Any, message: str) -> None:
                if severity in (trt.ILogger.Severity.ERROR, trt.ILogger.Severity.INTERNAL_ERROR):
                    errors.append(message)

        self._errors, self._logger = errors, Logger()
        self._runtime = None

    def build(self, graph: bytes, compute_capability: str) -> bytes:
        """An engine for the GPU in use. TensorRT for RTX goes by `compute_capability`, such as "86", and needs none."""
        trt = self._trt
        builder = trt.Builder(self._logger)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, self._logger)  # it owns the weights, so it must outlive the build
        self.require(parser.parse(graph), "read the network")
        profile = builder.create_optimization_profile()
        profile.set_shape("hologram", SMALLEST_HOLOGRAM, LARGEST["hologram"], LARGEST["hologram"])
        config = builder.create_builder_config()
        config.add_optimization_profile(profile)
        if self._flavour == RTX:
            target = trt.ComputeCapability.__members__.get(f"SM{compute_capability}")
            if target is None:
                raise HoloflowError(f"{self.name} does not serve SM {compute_capability}: install the tensorrt extra")
            config.num_compute_capabilities = 1
            self.require(config.set_compute_capability(target, 0), "target this GPU")
        return bytes(self.require(builder.build_serialized_network(network, config), "build the engine"))

    def load(self, plan: bytes) -> Any:
        """Return the engine that a serialised plan holds."""
        self._runtime = self._runtime or self._trt.Runtime(self._logger)  # it must outlive its engines
        return self.require(self._runtime.deserialize_cuda_engine(plan), "load the engine")

    def require(self, result: Result | None, task: str) -> Result:
        """The result of a call into the library, if it succeeded."""
        reason = " ".join(self._errors[0].split()) if self._errors else "it gave no reason"
        self._errors.clear()
        if result is None or result is False:
            raise HoloflowError(f"{self.name} could not {task}: {reason}")
        return result


@cache  # the library keeps the first logger that it is given for the life of the process
def installed_tensorrt() -> TensorRT:
    """Load the best flavour of TensorRT that is installed."""
    module = next(filter(find_spec, FLAVOURS), None)
    if not module:
        raise HoloflowError("TensorRT is not installed: add the tensorrt or the tensorrt-rtx extra")
    return TensorRT(module)
