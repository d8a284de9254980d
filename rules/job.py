# ruff: noqa: F821 (Snakemake defines `snakemake`)
import importlib.util
import signal
import sys
from pathlib import Path

# Training on several GPUs spawns processes, which import this script again.
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback.
    # Under `--sdm conda` the environment holds the dependencies, and the workflow's own copy of
    # surgsynth runs on them.
    package = Path(snakemake.params.call[0])
    if importlib.util.find_spec("surgsynth") is None:
        sys.path.append(str(package.parent))
    importlib.import_module("surgsynth.workflow.warm").run_warm_or_here(snakemake)
