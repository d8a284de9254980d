import numpy as np
from helpers import write_labelled
from ot.da import MappingTransport

from surgsynth.color.bank import ColorBank
from surgsynth.color.transport import fit_bank, fit_map, tabulate
from surgsynth.config.sections import Recolor
from surgsynth.config.sources import Source
from surgsynth.data.catalog import list_labelled
from surgsynth.data.lens import lens_colors, well_inside_lens


def test_the_lookup_table_agrees_with_pot(pictures, rng):
    source, target = (lens_colors(picture.image, 150, rng) / 255 for picture in pictures[:2])
    mapping = fit_map(source, target, 1)
    image = pictures[0].image[40:90, 80:140]
    exact = (mapping.transform(Xs=image.reshape(-1, 3) / 255) * 255).clip(0, 255)
    looked_up = ColorBank(lambda _: tabulate(mapping), np.zeros(1)).apply(image, 0)
    assert np.abs(exact - image.reshape(-1, 3)).mean() > 5
    assert np.abs(looked_up.reshape(-1, 3) - exact).max() < 1


def test_the_short_fit_is_within_a_level_of_pots_converged_one(pictures, rng):
    source, target = (lens_colors(picture.image, 150, rng) / 255 for picture in pictures[:2])
    full = MappingTransport(mu=1, eta=1e-3, sigma=1, kernel="gaussian").fit(Xs=source, Xt=target)
    colors = lens_colors(pictures[0].image, 1000, rng) / 255
    gap = fit_map(source, target, 1).transform(Xs=colors) - full.transform(Xs=colors)
    assert np.abs(gap).mean() * 255 < 1


def test_each_map_leads_to_its_own_video_and_spares_the_surround(pictures, tmp_path, rng):
    catalog = list_labelled(Source(path=write_labelled(tmp_path, pictures)))
    means = np.array([[170, 60, 70], [90, 110, 60], [80, 80, 150]])
    palettes = (means[:, None] + rng.normal(0, 12, (3, 200, 3))).astype(np.uint8)
    bank = fit_bank(catalog, palettes, Recolor(maps=3, samples=120), 0, 1)
    assert sorted(bank.cases) == [0, 1, 2]
    for number, case in enumerate(bank.cases):
        colors = [bank.apply(p.image, number)[well_inside_lens(p.image)] for p in pictures]
        assert np.abs(np.concatenate(colors).mean(0) - means[case]).max() < 8
    framed = next(picture for picture in pictures if (picture.mask[:, :20] == 0).all())
    assert (bank.apply(framed.image, 0)[:, :10] == framed.image[:, :10]).all()
    assert {bank.choose(0, f"scene{n}") for n in range(30)} == {0, 1, 2}
