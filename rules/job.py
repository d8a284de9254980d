# ruff: noqa: F821 (Snakemake defines `snakemake`)
import importlib.util
import sys
from pathlib import Path

# Under `--sdm conda` the environment holds the dependencies, and the workflow's own copy of
# surgsynth runs on them.
package = Path(snakemake.params.call[0])
if importlib.util.find_spec("surgsynth") is None:
    sys.path.append(str(package.parent))

importlib.import_module("surgsynth.workflow.job").run_job(snakemake)
