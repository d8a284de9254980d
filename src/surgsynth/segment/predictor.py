"""Any saved segmenter, ready to run. The fast one needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surgsynth.data.images import resize, shape_of
from surgsynth.errors import BadFile
from surgsynth.runtime import Runtime, named
from surgsynth.segment.info import ONNX, WEIGHTS, SegmenterInfo

# Takes RGB bytes (n, h, w, 3), and gives probabilities (n, classes, h', w') that span the image.
Network = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Predictor:
    info: SegmenterInfo
    network: Network
    # How many threads should call it at once. torch spreads each call over the cores itself.
    callers: int = 1

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self.network(resize(image, self.info.input_shape(shape_of(image)))[None])[0]


def load_predictor(folder: Path, runtime: Runtime) -> Predictor:
    info = SegmenterInfo.read(folder)
    if not (needed := folder / (ONNX if info.architecture == "fast" else WEIGHTS)).is_file():
        raise BadFile(needed, "is missing; copy the model's whole folder")
    if info.architecture == "fast":
        return Predictor(info, _onnx_network(needed), runtime.threads)
    if info.architecture == "labeller":
        named("segment.labeller")
        from surgsynth.segment.labeller import Labeller

        return Predictor(info, Labeller(folder, runtime))
    from surgsynth.segment.networks import torch_network

    return Predictor(info, torch_network(folder, runtime))


def _onnx_network(file: Path) -> Network:
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf

    # For a program that had started the runtime before it imported surgsynth.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # A frame on each core is faster than each frame on all cores.
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    except InvalidProtobuf:
        raise BadFile(file, "is damaged; copy it again") from None
    return lambda images: session.run(None, {"image": np.ascontiguousarray(images)})[0]
