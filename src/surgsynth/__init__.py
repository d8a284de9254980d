"""Labelled synthetic surgical images from unlabelled frames and simulated scenes."""

import os
import sys

# Set before these libraries are imported: nothing about a run leaves the machine.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO has no such switch, but does without this package if it cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
os.environ.setdefault("DIFFUSERS_VERBOSITY", "error")
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
# Broken videos are reported by name; FFmpeg's own complaints name no file.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")
