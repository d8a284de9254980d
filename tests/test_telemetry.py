"""The libraries that report to their makers by default do not."""

import os
import subprocess
import sys

USE = """
import sys
import surgsynth, onnxruntime, openvino
from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY
from onnxruntime.datasets import get_example
from openvino.tools.ovc import telemetry

onnxruntime.InferenceSession(get_example("sigmoid.onnx"))
print(HF_HUB_DISABLE_TELEMETRY, type(telemetry).__module__)
"""


def test_no_library_starts_its_reporter(tmp_path):
    """Each reporter begins by storing an identifier in the home folder."""
    bare = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    said = subprocess.check_output([sys.executable, "-c", USE], env=bare, text=True)
    assert said.split() == ["True", "openvino.tools.ovc.telemetry_stub"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
