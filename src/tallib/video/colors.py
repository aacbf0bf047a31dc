"""A frame's colours as a player shows them: in sRGB, whatever matrix and dynamic range it is stored with."""

from functools import partial
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from tallib.structures import Array

# These are the numbers of ITU-T H.273.
_UNSPECIFIED, _BT709, _YCGCO, _BT2020_CONSTANT_LUMINANCE, _ICTCP = 2, 1, 8, 10, 14
_PQ, _HLG = 16, 18
_FULL_RANGE = 2
_OWN_MATRICES = (_YCGCO, _BT2020_CONSTANT_LUMINANCE, _ICTCP)
"""FFmpeg's scaler refuses these."""

_floats = partial(np.asarray, dtype=np.float32)
_LUMINANCE = _floats([0.2627, 0.6780, 0.0593])
_BT2020_TO_BT709 = _floats(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_RGB_TO_LMS = _floats([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
_LMS_TO_ICTCP = {
    _PQ: _floats([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096,
    _HLG: _floats([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]]) / 4096,
}
_WHITE_NITS, _HLG_PEAK_NITS = 203, 1000
"""By ITU-R BT.2408, a white sheet of paper has 203 nits in HDR video."""
_KNEE, _GAMMA = 0.6, 2.4
"""Light up to this share of white is left as it is, and the rest is compressed."""


def is_corrected(frame: av.VideoFrame) -> bool:
    """Whether its colours differ from those of FFmpeg's plain conversion."""
    return _is_untagged_hd(frame) or frame.color_trc in (_PQ, _HLG) or frame.colorspace in _OWN_MATRICES


def to_image(frame: av.VideoFrame, reformatter: VideoReformatter, size: tuple[int, int], gray: bool) -> Array:
    """Returns uint8 [height, width, 3], or [height, width] if it is `gray`."""

    def scaled(form: str, **colors: Any) -> Array:
        return reformatter.reformat(
            frame, *size, form, interpolation="BILINEAR", threads=1, **colors
        ).to_ndarray()

    matrix, transfer = frame.colorspace, frame.color_trc
    if matrix in _OWN_MATRICES:
        # Under another matrix's name, the scaler resizes the planes and leaves their values alone.
        planes = scaled("yuv444p16le", src_colorspace="ITU709", dst_colorspace="ITU709")
        signal = _from_planes(planes, matrix, transfer, frame.color_range == _FULL_RANGE)
    elif transfer in (_PQ, _HLG):
        signal = scaled("rgb48le", dst_color_range="JPEG") / np.float32(2**16 - 1)
    else:
        guess = {"src_colorspace": "ITU709"} if _is_untagged_hd(frame) else {}
        return scaled("gray" if gray else "rgb24", dst_color_range="JPEG", **guess)

    if transfer in (_PQ, _HLG):
        light = _light(signal, transfer)
        light = light @ np.linalg.inv(_RGB_TO_LMS).T if matrix == _ICTCP else light
        signal = _tone_mapped(light, transfer, is_wide=frame.color_primaries != _BT709)
    image = signal.clip(0, 1) @ _LUMINANCE if gray else signal.clip(0, 1)
    return (255 * image + 0.5).astype(np.uint8)


def _is_untagged_hd(frame: av.VideoFrame) -> bool:
    """Players take such a frame for BT.709, where FFmpeg assumes the BT.601 of standard definition."""
    is_large = frame.width >= 1280 or frame.height > 576
    return frame.colorspace == _UNSPECIFIED and is_large and frame.format.name.startswith(("yuv4", "nv"))


def _from_planes(planes: Array, matrix: int, transfer: int, is_full_range: bool) -> Array:
    """Returns R'G'B', or for ICtCp L'M'S', from 0 to 1."""
    luma, first, second = _floats(planes if planes.shape[0] == 3 else np.moveaxis(planes, -1, 0)) / 256
    luma = luma / 255 if is_full_range else (luma - 16) / 219
    first, second = ((each - 128) / (255 if is_full_range else 224) for each in (first, second))
    if matrix == _YCGCO:
        return np.stack([luma - first + second, luma + first, luma - first - second], axis=-1)
    if matrix == _ICTCP:
        return (
            np.stack([luma, first, second], axis=-1)
            @ np.linalg.inv(_LMS_TO_ICTCP.get(transfer, _LMS_TO_ICTCP[_PQ])).T
        )
    # With constant luminance, the channels add up as light, so green follows from undoing the gamma.
    blue = luma + first * np.where(first > 0, 1.5816, 1.9404)
    red = luma + second * np.where(second > 0, 0.9936, 1.7184)
    total, red_light, blue_light = (
        np.where(each < 0.081, each / 4.5, ((each.clip(0) + 0.099) / 1.099) ** (1 / 0.45))
        for each in (luma, red, blue)
    )
    green = ((total - _LUMINANCE[0] * red_light - _LUMINANCE[2] * blue_light) / _LUMINANCE[1]).clip(0)
    return np.stack([red, np.where(green < 0.018, 4.5 * green, 1.099 * green**0.45 - 0.099), blue], axis=-1)


def _light(signal: Array, transfer: int) -> Array:
    """Undoes the curves of ITU-R BT.2100. PQ gives nits, and HLG the scene's light from 0 to 1."""
    signal = signal.clip(0, 1)
    if transfer == _HLG:
        return np.where(
            signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        )
    power = signal ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _tone_mapped(light: Array, transfer: int, is_wide: bool) -> Array:
    if transfer == _HLG:
        light = _HLG_PEAK_NITS * light * (light @ _LUMINANCE).clip(0)[..., None] ** 0.2
    light = (light @ _BT2020_TO_BT709.T if is_wide else light).clip(0) / _WHITE_NITS
    # All channels shrink by the factor of the brightest one, which keeps the hue.
    peak = light.max(axis=-1, keepdims=True).clip(_KNEE)
    compressed = 1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)
    return (light * (compressed / peak)) ** (1 / _GAMMA)
