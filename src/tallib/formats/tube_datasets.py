"""UCF101-24 and JHMDB, from their official pickles with folders of frames or video files."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from tallib.errors import InputError
from tallib.formats.annotations import file_in
from tallib.formats.folder import locate
from tallib.formats.media import find_videos
from tallib.formats.names import VideoIndex
from tallib.formats.tube_pickles import read_tube_pickle
from tallib.structures import Video

UCF101_24_CLASSES = (
    *("Basketball", "BasketballDunk", "Biking", "CliffDiving", "CricketBowling", "Diving", "Fencing"),
    *("FloorGymnastics", "GolfSwing", "HorseRiding", "IceDancing", "LongJump", "PoleVault", "RopeClimbing"),
    *("SalsaSpin", "SkateBoarding", "Skiing", "Skijet", "SoccerJuggling", "Surfing", "TennisSwing"),
    *("TrampolineJumping", "VolleyballSpiking", "WalkingWithDog"),
)
JHMDB_CLASSES = (
    *("brush_hair", "catch", "clap", "climb_stairs", "golf", "jump", "kick_ball", "pick", "pour", "pullup"),
    *("push", "run", "shoot_ball", "shoot_bow", "shoot_gun", "sit", "stand", "swing_baseball", "throw"),
    *("walk", "wave"),
)


@dataclass(frozen=True)
class _Layout:
    name: str
    truth: str
    frames: tuple[str, ...]
    flow: str
    source_of_clip: str
    """A pattern whose match is the same for the clips of one recording."""


_UCF101_24 = _Layout(
    "UCF101-24", "UCF101v2-GT.pkl", ("rgb-images", "videos", "UCF-101"), "brox-images", r".*_g\d+"
)
_JHMDB = _Layout(
    "JHMDB", "JHMDB-GT.pkl", ("Frames", "videos", "ReCompress_Videos"), "FlowBrox04", r".*(?=_[fuhl]_[cn]m_)"
)


def read_ucf101_24(
    root: str | Path, *, annotations: str | Path | None = None, videos: str | Path | None = None
) -> list[Video]:
    """`root` holds UCF101v2-GT.pkl, and rgb-images/ or videos/. The other two name other places."""
    return _read(_UCF101_24, root, annotations, videos, 1)


def read_jhmdb(
    root: str | Path,
    *,
    annotations: str | Path | None = None,
    videos: str | Path | None = None,
    split: int = 1,
) -> list[Video]:
    """`root` holds JHMDB-GT.pkl, and Frames/ or videos/. `split` is 1, 2 or 3."""
    return _read(_JHMDB, root, annotations, videos, split)


def _read(
    layout: _Layout, root: str | Path, annotations: str | Path | None, videos: str | Path | None, split: int
) -> list[Video]:
    root = Path(str(root)).expanduser()
    truth = locate(root, annotations) or file_in(root, layout.truth)
    folder = locate(root, videos) or file_in(root, *layout.frames)
    if not (truth and folder and folder.is_dir()):
        raise InputError(
            f"No {layout.name} in {root.absolute()}. It needs {layout.truth} with {layout.frames[0]}/, which "
            "github.com/MCG-NJU/MOC-Detector links to, or with videos/. Or set data.root to your copy."
            + " A folder with a boxes.csv takes data=folder."
            * bool(file_in(root, "boxes.csv"))
        )
    flow_folder = file_in(root, layout.flow)
    media, flows = find_videos(folder), find_videos(flow_folder) if flow_folder else {}
    media_ids, flow_ids = VideoIndex(media), VideoIndex(flows)
    return [
        replace(
            video,
            media=media.get(media_ids.find(video.id, video.origin) or ""),
            stored_flow=flows.get(flow_ids.find(video.id, video.origin) or ""),
            # Held-out videos must not be further clips of a training video's recording.
            group=found[0] if (found := re.match(layout.source_of_clip, video.id)) else None,
        )
        for video in read_tube_pickle(truth, split)
    ]
