"""A video's packets on one clock, which starts at 0 and runs on across joins."""

from collections.abc import Iterator
from contextlib import suppress

import av

from surgsynth.data.images import Unreadable, refuse_huge

# A decoder reorders fewer frames than this, so a longer leap in their stamps is a join.
REORDERED_FRAMES = 32
# Frames by which a keyframe is decoded before it is shown, at most.
USUAL_DELAY = 4
# Stamps are rounded, to a millisecond in Matroska.
SLACK_SECONDS = 1e-3


class Timeline:
    """Reads packets without decoding them. Each one's `pts` is set to its tick on the clock."""

    def __init__(self, path: str) -> None:
        try:
            # `file:` keeps a colon in the name from being taken for a protocol.
            self.container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
        except av.FFmpegError:
            raise Unreadable(path, "is a video with no frames") from None
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            raise Unreadable(path, "is a video with no frames")
        refuse_huge(path, stream.codec_context.width * stream.codec_context.height)
        self.stream, self.tick = stream, float(stream.time_base or 1)
        self.rate = stream.guessed_rate or stream.average_rate or 25
        self._step = max(1, round(1 / (self.rate * self.tick)))
        flags = av.format.Flags(self.container.format.flags)
        self.may_be_joined = bool(
            flags & (av.format.Flags.ts_discont | av.format.Flags.no_timestamps)
        )
        # The end of what has been read: of the pictures by our clock, of any stream by the file's.
        self.end, self.stamped_end = 0, 0.0
        self._shift = -(stream.start_time or 0)
        self._last: int | None = None
        self._has_skipped = False

    def packets(self) -> Iterator[av.Packet]:
        with suppress(av.FFmpegError):  # What precedes the damage is still of use.
            for packet in self.container.demux():
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None and packet.time_base:
                    end = float((stamp + (packet.duration or 0)) * packet.time_base)
                    self.stamped_end = max(self.stamped_end, end)
                if packet.size and packet.stream_index == self.stream.index:
                    self._restamp(packet, stamp)
                    yield packet

    def _restamp(self, packet: av.Packet, stamp: int | None) -> None:
        if stamp is None:
            tick = self.end
        else:
            if self._is_join(packet, stamp) or self._starts_late(packet, stamp):
                self._shift = self.end - stamp
            self._last, tick = stamp, stamp + self._shift
        packet.pts, packet.dts = tick, None
        if not packet.is_discard:  # Trimming hides frames, but their packets stay.
            self.end = max(self.end, tick + self._step)

    def _starts_late(self, packet: av.Packet, stamp: int) -> bool:
        """Whether the header's start is before the first picture."""
        is_first = self._last is None and not self._has_skipped
        return is_first and not packet.is_discard and stamp + self._shift > 0

    def _is_join(self, packet: av.Packet, stamp: int) -> bool:
        if self._last is None:
            return False
        leap = (stamp - self._last) * self.tick
        if packet.is_keyframe and leap < -USUAL_DELAY * self._step * self.tick:
            self.may_be_joined = True  # Even in a container that forbids it.
            return True
        return self.may_be_joined and abs(leap) > max(1, REORDERED_FRAMES * self._step * self.tick)

    def skip_to(self, seconds: float) -> None:
        """Seeks to the last keyframe before then, if the file's index has one that lies ahead."""
        if self.may_be_joined:
            return
        # Indices and seeks may go by the time of decoding or of showing, hence the margins.
        target = round(seconds / self.tick) - self._shift - USUAL_DELAY * self._step
        index = self.stream.index_entries
        place = index.search_timestamp(target - REORDERED_FRAMES * self._step)
        if place >= 0 and index[place].timestamp > self.end - self._shift:
            with suppress(av.FFmpegError):
                self.container.seek(target, stream=self.stream)
                self._has_skipped = True

    def load_index(self) -> None:
        """Matroska reads its index only at the first seek."""
        if "matroska" in self.container.format.name:
            with suppress(av.FFmpegError):
                self.container.seek(-self._shift, stream=self.stream)

    @property
    def claimed_seconds(self) -> float:
        """By the header. Streams that can be joined have none, only a guess."""
        if self.container.format.name == "avi":  # A live recorder leaves a huge count in it.
            return (
                self.stream.frames * self.tick * (self.stream.frames < (self.container.size or 0))
            )
        return 0 if self.may_be_joined else (self.container.duration or 0) / av.time_base
