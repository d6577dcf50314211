import numpy as np
import pytest
from PIL import Image, ImageDraw

COLORS = ["red", "blue", "yellow", "black"]
SPECIES = [
    "002.Laysan_Albatross",
    "003.Sooty_Albatross",
    "001.Black_footed_Albatross",  # this and the next are in the test split
    "029.American_Crow",
]
BEAK_PART_ID = 2


def make_bird_image(color, beak_x, rng):
    """Return an ellipse of `color` with a white square at `beak_x`, on a random background."""
    image = Image.fromarray(rng.integers(0, 255, (4, 5, 3), dtype=np.uint8)).resize((120, 100))
    canvas = ImageDraw.Draw(image)
    canvas.ellipse((30, 30, 90, 70), color)
    canvas.rectangle((beak_x - 3, 42, beak_x + 3, 48), "white")
    return image


@pytest.fixture(scope="session")
def cub(tmp_path_factory):
    """24 synthetic images in CUB's directory layout."""
    root, rng = tmp_path_factory.mktemp("cub"), np.random.default_rng(0)
    cub_directory = root / "CUB_200_2011"
    tables = {"images": [], "bounding_boxes": [], "parts/part_locs": []}
    for image_id in range(1, 25):
        color, name = COLORS[image_id % 4], f"{SPECIES[image_id % 4]}/bird_{image_id}"
        beak_x = 32 if image_id % 3 else 88
        image_path = cub_directory / "images" / f"{name}.jpg"
        caption_path = root / "text" / f"{name}.txt"
        for path in image_path, caption_path:
            path.parent.mkdir(parents=True, exist_ok=True)
        make_bird_image(color, beak_x, rng).save(image_path)
        caption_path.write_text(f"a {color} bird {image_id}\nthis bird {image_id} is {color}\n")
        tables["images"].append(f"{image_id} {name}.jpg")
        tables["bounding_boxes"].append(f"{image_id} 30.0 30.0 60.0 40.0")
        for part_id in range(1, 16):
            x = beak_x if part_id == BEAK_PART_ID else 45 + 2 * part_id
            is_visible = part_id == BEAK_PART_ID or (image_id + part_id) % 5 > 0
            tables["parts/part_locs"].append(f"{image_id} {part_id} {x} 45 {int(is_visible)}")
    (cub_directory / "parts").mkdir()
    for name, lines in tables.items():
        (cub_directory / f"{name}.txt").write_text("\n".join(lines))
    return root


@pytest.fixture(scope="session")
def captioned_directory(tmp_path_factory):
    """A user's dataset: images with sidecar captions and no keypoints."""
    root, rng = tmp_path_factory.mktemp("images"), np.random.default_rng(1)
    for index, color in enumerate(COLORS):
        make_bird_image(color, 88, rng).save(root / f"{index}.png")
        (root / f"{index}.txt").write_text(f"a {color} bird zzyzx")
    return root
