"""Videos as recorders write them. Each frame shows its own number."""

import io
import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from helpers import SHARED, needs_shared

from surgsynth.cli import main
from surgsynth.data.images import Unreadable, read_rgb, resize
from surgsynth.data.stereo import packing_of
from surgsynth.data.video import Video, is_playable, sample_video, video_seconds

RATE, SIZE = 10, (160, 96)
X264 = {"preset": "veryfast", "x264-params": "keyint=25:scenecut=0"}


class Pipe(io.BytesIO):
    """What a live recorder writes to: it cannot go back to mend the header."""

    def seekable(self):
        return False


def encode(images, format, codec="libx264", start=0, live=False, options=X264, muxer=None, **set):
    file = Pipe() if live else io.BytesIO()
    with av.open(file, "w", format, muxer or {}) as container:
        stream = container.add_stream(codec, RATE, options if codec == "libx264" else {"qmax": "4"})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        for name, value in set.items():
            setattr(stream.codec_context, name, value)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = start * RATE + number, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


@pytest.fixture(scope="module")
def film(pictures):
    """18 s, with each frame's number in binary along its top."""
    images = [resize(pictures[number // RATE].image, SIZE).copy() for number in range(180)]
    for number, image in enumerate(images):
        image[:16] = np.repeat(np.unpackbits(np.uint8(number)) * 255, 20)[:, None]
    return images


def number_in(image):
    return int(np.packbits(image[8, 10::20, 1] > 127)[0])


def sampled(file, most=None, rate=1):
    return [number_in(image) for _, image in sample_video(str(file), rate, most)]


def joined(film, *arguments, starts=(0, 0, 0)):
    return b"".join(encode(film[60 * n :][:60], *arguments, start=s) for n, s in enumerate(starts))


FRAGMENTS = {"movflags": "frag_keyframe+empty_moov"}
RECORDINGS = {
    "plain.mp4": lambda film: encode(film, "mp4"),
    "open groups.mp4": lambda f: encode(f, "mp4", options={"x264-params": "keyint=25:open-gop=1"}),
    "one keyframe.mov": lambda f: encode(f, "mov", options={"x264-params": "scenecut=0"}),
    "10:15.ts": lambda film: encode(film, "mpegts"),
    "camcorder.MTS": lambda film: encode(film, "mpegts", muxer={"mpegts_m2ts_mode": "1"}),
    "windows.wmv": lambda film: encode(film, "asf", "wmv2"),
    "joined.mpg": lambda film: joined(film, "mpeg", "mpeg2video"),
    "joined.ts": lambda film: joined(film, "mpegts", starts=(500, 0, 9000)),
    "late.mp4": lambda film: encode(film, "mp4", start=1000),
    "late.mkv": lambda film: encode(film, "matroska", start=1000),
    "live.mkv": lambda film: encode(film, "matroska", live=True),
    "live.avi": lambda film: encode(film, "avi", "mpeg4", live=True),
    "live.mp4": lambda film: encode(film, "mp4", live=True, muxer=FRAGMENTS),
    # Frames before 0 are kept for the decoder and hidden by an edit list, as after a cut.
    "trimmed.mp4": lambda film: encode(film[::-1][:40] + film, "mp4", start=-4),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_every_recording_reads_as_a_plain_one(tmp_path, film, name, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(RECORDINGS[name](film))
    assert video_seconds(name) == pytest.approx(18, abs=0.11)
    assert sampled(name) == list(range(0, 180, 10))
    assert sampled(name, most=5) == [0, 36, 72, 108, 144]
    for most in (2, 3, 4):
        assert sampled(name, most) == list(range(0, 180, 180 // most))
    with Video(name) as video:
        assert (video.shape, video.rate) == (SIZE, RATE)
        frames = [(round(f.time * RATE), number_in(video.rgb(f))) for f in video.frames()]
    assert frames == [(number, number) for number in range(180)]


def test_check_counts_a_joined_video_and_skips_nothing(tmp_path, film, capsys):
    (tmp_path / "op1.mpg").write_bytes(RECORDINGS["joined.mpg"](film))
    assert main(["check", str(tmp_path), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["items"], found["skipped"]) == (18, [])


def test_a_video_that_breaks_off_gives_what_it_has_and_says_so(tmp_path, film):
    whole, numbers = encode(film, "matroska"), []
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(Unreadable, match=r"breaks off at \d+ of 18 s"):
        numbers.extend(number_in(i) for _, i in sample_video(str(tmp_path / "cut.mkv"), 1, None))
    assert numbers[:6] == [0, 10, 20, 30, 40, 50]
    (tmp_path / "empty.mp4").write_bytes(b"")
    assert is_playable(str(tmp_path / "cut.mkv")) and not is_playable(str(tmp_path / "empty.mp4"))


def test_anamorphic_video_keeps_a_disc_round(tmp_path, pictures):
    image = cv2.circle(resize(pictures[0].image // 2, (512, 288)), (256, 144), 80, (255,) * 3, -1)
    stored = encode([resize(image, (360, 288))] * 3, "mp4", sample_aspect_ratio=Fraction(64, 45))
    (tmp_path / "op1.mp4").write_bytes(stored)
    [(_, shown)] = sample_video(str(tmp_path / "op1.mp4"), 1, None)
    assert shown.shape == image.shape
    assert cv2.boundingRect(np.uint8(shown.min(2) > 200))[2:] == pytest.approx((161, 161), abs=3)


def test_a_turned_video_is_upright_as_in_opencv(tmp_path, film):
    content = bytearray(encode(film[:3], "mp4"))
    matrix = content.index(b"tkhd") + 44
    quarter_turn = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    content[matrix : matrix + 20] = quarter_turn
    (file := tmp_path / "phone.mp4").write_bytes(content)
    [(_, shown)] = sample_video(str(file), 1, None)
    expected = cv2.VideoCapture(str(file)).read()[1][..., ::-1]
    assert shown.shape == expected.shape == (160, 96, 3)
    assert cv2.absdiff(shown, expected).mean() < 2


def other_eye(image, nearness):
    y, x = np.indices(image.shape[:2], np.float32)
    shifted = x + image.shape[1] * (0.02 + 0.04 * nearness).astype(np.float32)
    return cv2.remap(image, shifted, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) // 10 * 9


@pytest.mark.parametrize("join", [np.hstack, np.vstack])
@pytest.mark.parametrize("squeezed", [False, True])
def test_stereo_gives_one_eye(tmp_path, pictures, join, squeezed):
    pairs = [join([p.image, other_eye(p.image, 1 - p.depth)]) for p in pictures[:4]]
    pairs = [resize(pair, (224, 128)) if squeezed else pair for pair in pairs]
    (tmp_path / "robot.mp4").write_bytes(encode(pairs, "mp4", options={"g": "1", "crf": "15"}))
    for (_, eye), picture in zip(
        sample_video(str(tmp_path / "robot.mp4"), RATE, None), pictures[:4], strict=True
    ):
        assert cv2.absdiff(eye, picture.image).mean() < 5
    assert not any(packing_of([picture.image]) for picture in pictures)


@needs_shared
def test_no_real_frame_is_taken_for_stereo():
    files = sorted((SHARED / "data").rglob("*.jpg"))[::10]
    assert not any(packing_of([read_rgb(file)]) for file in files)


def test_sampling_skips_what_lies_between(tmp_path, film, monkeypatch):
    decoded, decode = [], Video._decode
    monkeypatch.setattr(Video, "_decode", lambda *given: decoded.append(1) or decode(*given))
    for name, format in (("a.mp4", "mp4"), ("a.ts", "mpegts")):
        (tmp_path / name).write_bytes(encode(film * 5, format))
        decoded.clear()
        assert sampled(tmp_path / name, most=3) == [0, 120, 60]
        assert len(decoded) < 100
