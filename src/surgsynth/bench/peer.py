"""A diffusers network at its best: in our precision, channels-last, and compiled if that helps."""

import time
from collections.abc import Callable
from typing import Any

import torch

from surgsynth.device import Compute
from surgsynth.progress import log


def at_its_best(network: Any, compute: Compute, compiled: bool) -> Any:
    compute.frozen(network)
    parts = (network.encoder, network.decoder) if hasattr(network, "decoder") else [network]
    for part in parts if compiled else ():
        _choose_on_first_call(part, compute.device)
    return network


def _choose_on_first_call(part: Any, device: torch.device) -> None:
    # On a CPU the compiler may prepack the weights. On a GPU it makes CUDA graphs, like ours.
    options: dict[str, Any] = {"freezing" if device.type == "cpu" else "triton.cudagraphs": True}
    ways = {"eager": part.forward, "compiled": torch.compile(part.forward, options=options)}

    def first_call(*arguments: Any, **keywords: Any) -> Any:
        def seconds(way: Callable[..., Any]) -> float:
            started = time.perf_counter()
            way(*arguments, **keywords)
            if device.type == "cuda":
                torch.cuda.synchronize()
            return round(time.perf_counter() - started, 4)

        times = {
            name: min(seconds(way) for _ in range(2 + (device.type == "cuda")))
            for name, way in ways.items()
        }
        log.info("The peer's %s takes, in seconds: %s", type(part).__name__, times)
        part.forward = ways[min(times, key=times.__getitem__)]
        return part.forward(*arguments, **keywords)

    part.forward = first_call
