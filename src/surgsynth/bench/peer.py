"""A diffusers network at its best: in our precision, channels-last, and run in the fastest way."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from surgsynth.bench.converted import by_openvino
from surgsynth.device import Compute
from surgsynth.progress import log

Forward = Callable[..., Any]


def at_its_best(network: Any, compute: Compute, compiled: bool) -> Any:
    compute.frozen(network)
    parts = (network.encoder, network.decoder) if hasattr(network, "decoder") else [network]
    for part in parts if compiled else ():
        _choose_on_first_call(part, compute)
    return network


def _choose_on_first_call(part: Any, compute: Compute) -> None:
    eager, on_card = part.forward, compute.device.type == "cuda"

    def first_call(*arguments: Any, **keywords: Any) -> Any:
        def ways() -> Iterator[tuple[str, Forward]]:
            yield "eager", eager
            if not on_card:
                yield "OpenVINO", by_openvino(part, compute, arguments, keywords)
            # On a CPU the compiler prepacks the weights. On a GPU it makes CUDA graphs, like ours.
            options: dict[str, Any] = {"triton.cudagraphs" if on_card else "freezing": True}
            yield "compiled", torch.compile(eager, options=options)

        def seconds(way: Forward) -> float:
            started = time.perf_counter()
            way(*arguments, **keywords)
            if on_card:
                torch.cuda.synchronize()
            return round(time.perf_counter() - started, 4)

        part.forward, best, times = eager, eager, {}
        for name, way in ways():
            times[name] = min(seconds(way) for _ in range(2 + on_card))
            best = way if times[name] == min(times.values()) else best
        log.info("The peer's %s takes, in seconds: %s", type(part).__name__, times)
        part.forward = best
        return best(*arguments, **keywords)

    part.forward = first_call
