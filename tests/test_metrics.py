"""Each metric against its reference library or a closed form."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import segmentation_models_pytorch as smp
import torch
from helpers import CPU, save, write_labelled
from scipy.linalg import sqrtm
from scipy.ndimage import binary_erosion
from scipy.spatial.distance import cdist, directed_hausdorff, pdist
from torchmetrics.functional.segmentation import hausdorff_distance

from surgsynth import hub
from surgsynth.config.sections import Networks
from surgsynth.data.classes import class_lookup
from surgsynth.data.images import pngs_in
from surgsynth.data.store import FrameStore, Record
from surgsynth.device import choose_compute
from surgsynth.evaluate import distances, networks, overlap
from surgsynth.evaluate.features import compute_lpips
from surgsynth.evaluate.gain import gain_over_best, paired_gain
from surgsynth.evaluate.quality import _measure, metric_names, score_quality
from surgsynth.evaluate.results import _run_scores
from surgsynth.evaluate.samples import thinned
from surgsynth.evaluate.scores import save_scores
from surgsynth.segment.augment import move
from surgsynth.segment.examples import LabelledImages
from surgsynth.segment.info import SegmenterInfo, numbered
from surgsynth.segment.networks import build_network, save_model
from surgsynth.segment.predictor import load_predictor
from surgsynth.segment.supervised import masked_loss
from surgsynth.simulate.classes import CLASSES
from surgsynth.simulate.render import render_scene


@pytest.fixture
def features(rng, monkeypatch):
    monkeypatch.setattr(distances, "BLOCK", 32)
    return rng.normal(size=(90, 12)), rng.normal(0.3, 1.4, (90, 12)) @ rng.normal(0, 0.3, (12, 12))


def test_frechet_distance(features, rng):
    a, b = features
    first, second = np.cov(a.T), np.cov(b.T)
    trace = np.trace(first + second - 2 * sqrtm(first @ second).real)
    assert distances.frechet_distance(a, b) == pytest.approx(
        ((a.mean(0) - b.mean(0)) ** 2).sum() + trace
    )
    singular = rng.normal(size=(10, 200))
    assert distances.frechet_distance(singular, singular + 0.5) == pytest.approx(200 * 0.25)


def test_kernel_distance_equals_clean_fid(features):
    from cleanfid.fid import kernel_distance

    assert distances.kernel_distance(*features) == pytest.approx(kernel_distance(*features))


def test_gaussian_mmd(features):
    assert distances.gaussian_mmd(np.array([[3, 0]]), np.array([[0, 1]])) == pytest.approx(
        19.90, abs=0.005
    )
    assert distances.gaussian_mmd(features[0], features[0]) == pytest.approx(0, abs=1e-9)


def test_density_and_coverage_equal_prdc(features):
    from prdc import compute_prdc

    real, fake = features[0], features[1][:60]
    expected = compute_prdc(real, fake, nearest_k=5)
    assert expected["density"] > 0
    assert distances.density_and_coverage(real, fake) == pytest.approx(
        (expected["density"], expected["coverage"])
    )


def test_cosine_pairings(features):
    real, fake = features
    values = _measure(
        {"n": fake}, {"n": real}, np.arange(90), Networks(frechet="n", mmd="n", perceptual="n")
    )
    assert values["to_real"] == pytest.approx(cdist(real, fake, "cosine").mean())
    assert values["diversity"] == pytest.approx(pdist(fake, "cosine").mean())


def test_only_the_papers_networks_carry_the_papers_names():
    assert {"CFID", "KID", "CMMD", "LPIPS to real", "LPIPS diversity"} < set(
        metric_names(Networks()).values()
    )
    other = Networks(**dict.fromkeys(Networks.model_fields, "facebook/dinov2-small"))
    for name in metric_names(other).values():
        assert name.endswith("(DINOv2-small)")
        assert not any(word in name for word in ("CFID", "CMMD", "LPIPS"))


def test_near_duplicate_frames_are_thinned(tmp_path, pictures, rng):
    shaky = [np.roll(p.image, shift, 1) for p in pictures[:4] for shift in range(3)]
    FrameStore(tmp_path / "store").write(Record("video", "", image) for image in shaky)
    assert [int(file.stem) for file in thinned(FrameStore(tmp_path / "store"))] == [0, 3, 6, 9]


class RandomInception(torch.nn.Module):
    """Inception-v3 with the interface of clean-fid's TorchScript file."""

    def __init__(self):
        from torchvision.models import inception_v3

        super().__init__()
        trunk = inception_v3(aux_logits=False, init_weights=False).eval()
        trunk.fc = torch.nn.Identity()
        self.layers = Traced(torch.jit.trace(trunk, torch.zeros(1, 3, 299, 299), check_trace=False))

    def forward(self, x):
        return self.layers(x)


class Traced(torch.nn.Module):
    def __init__(self, trunk):
        super().__init__()
        self.trunk = trunk

    def forward(self, x):
        return self.trunk(x) * 1e6


@torch.no_grad()
def test_inception_features_equal_clean_fids(tmp_path, pictures, monkeypatch):
    from cleanfid.fid import get_files_features
    from cleanfid.inception_torchscript import InceptionV3W

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    hub.INCEPTION.path.parent.mkdir(parents=True)
    torch.jit.script(RandomInception()).save(hub.INCEPTION.path)
    images = [picture.image[:, 48:176] for picture in pictures[:2]]
    files = [str(save(tmp_path / f"{n}.png", image)) for n, image in enumerate(images)]
    model = InceptionV3W(str(hub.INCEPTION.path.parent), download=False)
    expected = get_files_features(
        files, model, num_workers=0, device=torch.device("cpu"), verbose=False
    )
    ours = networks.load_extractor("inception", choose_compute(CPU))(images).numpy()
    assert ours.shape == (2, 2048)
    assert np.abs(ours - expected).max() < np.abs(expected[0] - expected[1]).max() / 100


@torch.no_grad()
def test_clip_features_equal_transformers(tmp_path, pictures):
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel

    small = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    vision = small | {"image_size": 336, "patch_size": 14, "projection_dim": 16}
    whole = CLIPModel(CLIPConfig(text_config=small, vision_config=vision, projection_dim=16)).eval()
    whole.save_pretrained(tmp_path)
    images = [picture.image[:, 48:176] for picture in pictures[:3]]
    pixels = CLIPImageProcessor(size=336, crop_size=336)(images, return_tensors="pt").pixel_values
    expected = whole.visual_projection(whole.vision_model(pixels).pooler_output)
    ours = networks.clip(tmp_path, choose_compute(CPU))(images)
    assert (ours - expected).abs().max() < (expected[0] - expected[1]).abs().max() / 20


@torch.no_grad()
def test_lpips_equals_the_library(tmp_path, pictures, monkeypatch):
    import lpips
    from torchvision.models import vgg

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    # VGG's classifier is 90% of its weights, and LPIPS does not use it.
    monkeypatch.setattr(vgg.nn, "Linear", lambda *_: torch.nn.Identity())
    monkeypatch.setattr(vgg, "VGG", lambda layers, **_: torch.nn.ModuleDict({"features": layers}))
    hub.VGG.path.parent.mkdir(parents=True)
    weights = vgg.vgg16().state_dict()
    torch.save(
        {k: torch.nn.init.kaiming_normal_(v) if v.ndim > 1 else v for k, v in weights.items()},
        hub.VGG.path,
    )
    first, second = (render_scene(name, (256, 256), 0).image for name in "ab")
    expected = lpips.LPIPS(net="vgg", verbose=False)(
        lpips.im2tensor(first), lpips.im2tensor(second)
    )
    assert networks.load_lpips(choose_compute(CPU))([first], [second]).item() == pytest.approx(
        expected.item(), rel=1e-3
    )
    FrameStore(tmp_path / "frames" / "val").write([Record("", "", pictures[0].image)])
    manifest = write_labelled(tmp_path / "set", pictures[:2]) / "manifest.csv"
    compute_lpips(
        manifest, tmp_path / "frames", "cd1", "val", 9, (224, 128), tmp_path / "out.npy", CPU
    )
    to_real, diversity = np.load(tmp_path / "out.npy").T
    assert sorted(to_real) == pytest.approx([0, diversity[0]], rel=1e-3)


def described(architecture):
    classes = numbered(["other", "a", "b"])
    return SegmenterInfo(
        architecture=architecture, encoder="test_resnet", classes=classes, size=(75, 43)
    )


@pytest.mark.parametrize("architecture", ["deeplabv3plus", "upernet", "segformer"])
def test_a_saved_models_scores_equal_smp_at_an_odd_size(tmp_path, architecture):
    scenes = [render_scene(str(n), (75, 43), 0) for n in range(9)]
    for scene in scenes:
        scene.mask[:5] = 255
    lookup = class_lookup([["liver"], ["gallbladder", "fat"]], CLASSES)
    data = LabelledImages(pngs_in(write_labelled(tmp_path, scenes) / "images"), lookup, (75, 43))
    torch.manual_seed(1)
    save_model(
        build_network(described(architecture), False), described(architecture), tmp_path / "m"
    )
    images = np.stack([scene.image for scene in scenes])
    # The picture is added so that an untrained network shows several classes.
    probabilities = (
        load_predictor(tmp_path / "m", CPU).network(images) + images.transpose(0, 3, 1, 2) / 64
    )
    save_scores(probabilities, data, np.zeros(9), tmp_path / "scores.npz", 1)
    confusion = np.load(tmp_path / "scores.npz")["confusion"].sum(0)
    predicted = torch.from_numpy(probabilities.argmax(1))
    true = torch.from_numpy(lookup[np.array([scene.mask for scene in scenes])]).long()
    assert len(predicted.unique()) > 1
    stats = smp.metrics.get_stats(predicted, true, "multiclass", ignore_index=255, num_classes=3)
    pooled = [count.sum(0) for count in stats]
    scores = overlap.class_scores(confusion)
    assert scores["Dice"] == pytest.approx(smp.metrics.f1_score(*pooled).numpy())
    assert scores["IoU"] == pytest.approx(smp.metrics.iou_score(*pooled).numpy())
    assert overlap.pixel_accuracy(confusion) == pytest.approx(
        (predicted == true)[true != 255].double().mean()
    )


def test_absent_classes_and_other_do_not_count():
    dice = overlap.class_scores(np.array([[90, 2, 0], [2, 2, 0], [0, 0, 0]]))["Dice"]
    assert np.isnan(dice[2])
    assert overlap.mean_of_named(dice) == 0.5


def test_a_stray_pixel_of_a_class_that_the_truth_lacks_is_a_false_alarm_only():
    clean = np.array([[[900, 5, 0], [5, 90, 0], [0, 0, 0]]])
    stray = clean + np.array([[-1, 0, 1], [0, 0, 0], [0, 0, 0]])
    run = {"diagonal": 50, "cases": [0]}
    names = ["liver", "ligament"]
    before = _run_scores(run | {"confusion": clean, "hausdorff": np.array([[1, 2, np.nan]])}, names)
    after = _run_scores(run | {"confusion": stray, "hausdorff": np.array([[1, 2, np.inf]])}, names)
    alarms = {"False alarms, %": 0.1, "False alarms, %: ligament": 0.1}
    assert after == pytest.approx(before | alarms)
    assert after["Dice"] == pytest.approx(180 / 190)


@pytest.mark.parametrize(
    ("reference", "size", "unmeasured"),
    [(20, 20, 0), (20, 1, 7), (1, 20, 7), (5, 20, 2)],
)
def test_a_set_that_is_too_small_loses_only_its_own_cells(
    tmp_path, pictures, rng, reference, size, unmeasured
):
    FrameStore(tmp_path / "val").write([Record("a", "", pictures[0].image)])
    sizes = {"reference": reference, "small": size, "real": 20}
    for name, count in sizes.items():
        np.save(tmp_path / f"{name}.npy", rng.normal(size=(count, 8)))
    files, keys = [tmp_path / f"{name}.npy" for name in sizes], [(name, "net") for name in sizes]
    nets = Networks(frechet="net", mmd="net", perceptual="net")
    score_quality(tmp_path, files, keys, nets, "val", 1, tmp_path / "quality.csv")
    table = pd.read_csv(tmp_path / "quality.csv", index_col="method")
    assert table.loc["small", "value"].isna().sum() == unmeasured
    assert set(table.loc["real", "images"]) == {10}


def test_hausdorff_equals_torchmetrics(pictures):
    """On square masks: torchmetrics 1.9 misplaces distances on others."""
    masks = [
        (picture.mask[::2, 48:176:2] == CLASSES["gallbladder"]).astype(int)
        for picture in pictures[:5]
    ]
    for first, second in pairwise(masks):
        pair = (torch.from_numpy(mask)[None] for mask in (first, second))
        expected = hausdorff_distance(*pair, 2, include_background=True, input_format="index")
        assert overlap.hausdorff(first, second, 2) == pytest.approx(expected[0].numpy(), abs=1e-3)


def test_hausdorff_equals_scipy(pictures):
    def outline(region):
        return np.argwhere(region & ~binary_erosion(region))

    for first, second in pairwise(picture.mask for picture in pictures[:4]):
        a, b = (outline(mask == CLASSES["liver"]) for mask in (first, second))
        expected = max(directed_hausdorff(a, b)[0], directed_hausdorff(b, a)[0])
        assert overlap.hausdorff(first, second, 3)[CLASSES["liver"]] == pytest.approx(expected)


def test_a_miss_costs_the_diagonal_and_ignored_pixels_cost_nothing():
    true = np.zeros((30, 40), int)
    true[5:10, 5:10], true[20:] = 1, 255
    stray = np.where(true == 255, 1, true)
    each = np.array([overlap.hausdorff(mask, true, 3) for mask in (stray, np.zeros_like(true))])
    np.testing.assert_equal(each[:, 1:], [[0, np.nan], [np.inf, np.nan]])
    run = {"hausdorff": each, "diagonal": 50, "confusion": np.ones((2, 3, 3)), "cases": [0, 0]}
    values = _run_scores(run, ["liver", "absent"])
    assert (values["Hausdorff"], values["Misses"]) == (25, 1)


def test_255_stays_out_of_the_loss_and_survives_augmentation(rng):
    logits, mask = torch.randn(2, 3, 8, 8), torch.randint(3, (2, 8, 8))
    mask[:, :3] = 255
    expected = torch.nn.functional.cross_entropy(logits[:, :, 3:], mask[:, 3:])
    torch.testing.assert_close(masked_loss(logits, mask), expected)
    assert masked_loss(logits, torch.full_like(mask, 255)) == 0
    labels = np.zeros((64, 96), np.uint8)
    labels[20:50, 10:40], labels[:8] = 2, 255
    for _ in range(10):
        image, moved = move(np.dstack([(labels == 2) * np.uint8(200)] * 3), labels, rng)
        assert set(np.unique(moved)) <= {0, 2, 255}
        assert ((image[..., 0] > 100) == (moved == 2)).mean() > 0.995


def matrices(dice):
    """Confusion matrices whose one named class has the given Dice."""
    return np.stack([1 - dice, 1 - dice, 1 - dice, dice], -1).reshape(*dice.shape, 2, 2) * 1000


@pytest.mark.parametrize("videos", [4, 20])
def test_the_interval_is_paired_and_covers_the_true_gain(rng, videos):
    covered = []
    for _ in range(1000):
        patients = rng.uniform(0.3, 0.8, videos)
        effects = rng.normal(0.05, 0.04, videos)
        baseline, ours = (
            patients + shift + rng.normal(0, 0.005, (3, videos)) for shift in (0, effects)
        )
        gain, low, high = paired_gain(matrices(ours), matrices(baseline))
        assert gain == pytest.approx((ours - baseline).mean())
        assert videos < 20 or high - low < 0.07  # Unpaired, it would be 0.18 wide.
        covered.append(low < 0.05 < high)
    assert np.mean(covered) > 0.93
    assert np.isnan(paired_gain(matrices(ours[:, :1]), matrices(baseline[:, :1]))[1])


@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 10])
@pytest.mark.parametrize("patients", [1, 2, 3, 10, 40])
@pytest.mark.parametrize("by_patient", [0.002, 0.04])
def test_with_no_true_effect_a_verdict_is_rare(rng, seeds, patients, by_patient):
    def row(ease):
        luck = rng.normal(0, 0.01, (seeds, 1)) + rng.normal(0, by_patient / 4, (seeds, patients))
        return matrices(ease + luck + rng.normal(0, by_patient, patients)) * frames

    verdicts = []
    for _ in range(400 if min(seeds, patients) > 1 else 1):
        ease, frames = rng.uniform(0.5, 0.8, patients), rng.integers(3, 15, (patients, 1, 1))
        gain = gain_over_best(row(ease), [row(ease) for _ in range(4)])
        verdicts.append(gain.low > 0 or gain.high < 0)
    assert np.mean(verdicts) <= (0.06 if min(seeds, patients) > 1 else 0)


def test_a_real_gain_is_found(rng):
    def row(shift):
        return matrices(ease + shift + rng.normal(0, 0.01, (3, 1)) + rng.normal(0, 0.02, (3, 10)))

    ease = rng.uniform(0.5, 0.8, 10)
    assert np.mean([gain_over_best(row(0.08), [row(0)]).low > 0 for _ in range(100)]) > 0.85


def test_skipping_the_padding_of_wide_filters_changes_nothing():
    ours = build_network(described("deeplabv3plus"), False).eval()
    stock = smp.create_model("deeplabv3plus", "tu-test_resnet", None, classes=3).eval()
    stock.load_state_dict(ours.state_dict())
    pixels = torch.rand(1, 3, 128, 224)
    torch.testing.assert_close(ours(pixels), stock(pixels))
