"""Scales pixel values that come with no window to [0, 1]."""

import numpy as np

FULL_SCALES = (255, 1023, 4095, 8191, 16383, 32767, 65535)
"""The largest values of 8, 10, and 12 to 16 bits."""
MARKER_SHARE = 0.02
SAMPLE_PIXELS = 2**18


def by_bit_depth(values: np.ndarray) -> np.ndarray:
    """Scale by the fewest bits that hold the values, or 12 bits in 16 would be nearly black."""
    is_float = values.dtype.kind == "f"
    values = values.astype(np.float32)
    if is_float and values.min() >= 0 and values.max() <= 1:
        return values
    values = clip_markers(values)
    # Floats that stay this small were normalised in some other way, and are no counts.
    if values.min() < 0 or values.max() > FULL_SCALES[-1] or (is_float and values.max() < 64):
        return by_range(values)
    return values / _full_scale(values.max())


def by_range(values: np.ndarray) -> np.ndarray:
    low, high = float(values.min()), float(values.max())
    return (values.astype(np.float32) - low) / ((high - low) or 1)


def clip_markers(values: np.ndarray) -> np.ndarray:
    """Clip a few pixels that are far brighter than all the others, such as a burnt-in letter."""
    sample = values.ravel()[:: values.size // SAMPLE_PIXELS | 1]
    low, high = float(sample.min()), float(np.quantile(sample, 1 - MARKER_SHARE))
    is_outlier = values > low + 2 * (high - low)
    # A bright tail, as of metal, thins out from the threshold. A marker stands far above it.
    if not (high > low and is_outlier.any()):
        return values
    if np.median(values[is_outlier]) < low + 3 * (high - low):
        return values
    anatomy = values[~is_outlier]
    # The quantile ignores the smoothed edge of a letter.
    return np.minimum(values, min(anatomy.max(), _full_scale(np.quantile(anatomy, 0.999))))


def _full_scale(value: float) -> float:
    return next((scale for scale in FULL_SCALES if value <= scale), value)
