"""Constants and assertions that the demo's tests share."""

import numpy as np

CUSTOM_NAME = "mine <b>${1+1} {{2}}"


def assert_images_close(actual, expected):
    """Allow for the rounding of another thread count."""
    np.testing.assert_allclose(np.asarray(actual, int), np.asarray(expected, int), atol=1)
