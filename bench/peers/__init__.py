"""The libraries that attn is timed beside. Each is imported only by a process of its own."""

from typing import NamedTuple


class Peer(NamedTuple):
    title: str
    module: str
    """It has a VERSION."""
    function: str
    """It takes the name of an example and its inputs, and yields each Way to run them."""
    part: str
    """What to ask of `install`."""


PEERS = {
    "openvino": Peer("OpenVINO", "open_vino", "attention", "openvino"),
    "onednn": Peer("oneDNN", "onednn", "attention", "onednn"),
    "pace": Peer("PACE", "pace", "attention", "amd"),
    "zentorch": Peer("zentorch", "zendnn", "attention", "amd"),
    "ort": Peer("ONNX Runtime", "ort", "attention", "ort"),
    "ggml": Peer("ggml", "ggml", "attention", "ggml"),
    "xla": Peer("XLA", "xla", "attention", "jax"),
    "sdpa": Peer("SDPA", "pytorch", "sdpa", "torch"),
    "flex": Peer("FlexAttention", "pytorch", "flex", "torch"),
    "matmul": Peer("torch.matmul", "pytorch", "matmul", "torch"),
    "jax": Peer("JAX", "xla", "layer", "jax"),
    "eager": Peer("PyTorch", "pytorch", "eager", "torch"),
    "inductor": Peer("torch.compile", "pytorch", "inductor", "torch"),
}

# Libraries of ready kernels, which take little time to start on a new shape.
LIBRARIES = ("openvino", "onednn", "pace", "zentorch", "ort", "ggml", "sdpa")

# attn's Python package is run as a peer is.
PACKAGE = Peer("attn", "attn_package", "call", "torch")
