import numpy as np
import pytest
from helpers import CPU, SHAPE, train_tiny_models
from smoke_run import folder  # noqa: F401 (a fixture)

from surgsynth.simulate.render import render_scene, simulate_scenes


def pytest_collection_modifyitems(items):
    # The Slurm test is about half of the time, so the other worker should run all else beside it.
    items.sort(key=lambda item: item.path.name != "test_slurm.py")
    marked = [item for item in items if item.get_closest_marker("cuda")]
    if marked:
        import torch

        for item in () if torch.cuda.is_available() else marked:
            item.add_marker(pytest.mark.skip(reason="no CUDA device"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def pictures():
    """Distinct, textured stand-ins for real frames, each with its mask."""
    return [render_scene(f"picture{n}", (224, 128), 0, phantom_patient=n) for n in range(24)]


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    simulate_scenes(6, SHAPE, 0, out := tmp_path_factory.mktemp("scenes"), CPU)
    return out


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with tiny `base`, `teacher`, `controlnet` and `student`, and their inputs."""
    return train_tiny_models(tmp_path_factory.mktemp("trained"))
