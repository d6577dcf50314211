"""The eight bird keypoints that condition the generators.

Coordinates are (x, y), from -1 to 1 across the image.
"""

# The standard deviation of each keypoint's Gaussian heatmap, in those coordinates.
KEYPOINT_SIGMAS = {
    "beak": 0.05,
    "eye": 0.06,
    "nape": 0.14,
    "breast": 0.2,
    "belly": 0.22,
    "back": 0.2,
    "tail": 0.16,
    "legs": 0.14,
}
KEYPOINT_NAMES = list(KEYPOINT_SIGMAS)
KEYPOINT_COUNT = len(KEYPOINT_NAMES)
BEAK = KEYPOINT_NAMES.index("beak")
EYE = KEYPOINT_NAMES.index("eye")
