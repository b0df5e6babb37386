"""The whole DSN, gate and weight blending included, as an ONNX graph."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from ..shapes import LARGEST
from ..weights import SHIPPED, load_weights

OPSET = 18  # the oldest that PyTorch exports natively; every TensorRT from 10.0 reads it


class HalfPrecision(nn.Module):
    """TensorRT takes its precision from the graph. The ends stay single, like the arrays on either side."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network.half()

    def forward(self, blocks: Tensor, context: Tensor, hologram: Tensor) -> Tensor:
        return self.network(blocks.half(), context.half(), hologram.half()).float()


def export_onnx(weights: Path = SHIPPED) -> bytes:
    """A graph for a hologram of any size and a full batch of blocks.

    Spare rows cost a GPU next to nothing, whereas TensorRT plans its kernels anew for each new shape.
    """
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the optional packages that it misses
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # PyTorch's, about its own code
        program = torch.onnx.export(
            HalfPrecision(load_weights(weights)).eval(),
            tuple(torch.zeros(shape) for shape in LARGEST.values()),
            input_names=list(LARGEST),
            output_names=["answers"],
            dynamic_shapes=(None, None, {0: "rows", 1: "columns"}),
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    ClearMetadataAndDocStringPass()(program.model)  # stack traces would tie the graph's hash to this installation
    return program.model_proto.SerializeToString()
