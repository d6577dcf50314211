"""Dataset readers, decoding, batching and augmentation."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from stackgan import InputError
from stackgan.data.augmentation import Augmentation
from stackgan.data.cache import impute_occluded_keypoints
from stackgan.data.caption_files import read_caption_file
from stackgan.data.dataset import read_dataset
from stackgan.data.loader import BatchLoader
from stackgan.data.records import crop_to_box, open_rgb
from stackgan.keypoints import BEAK
from tests.gan.support import build_cache


@pytest.fixture
def uncaptioned_directory(tmp_path):
    for name in "a.png", "b.JPG":
        Image.new("L", (40, 30), 99).save(tmp_path / name)
    return tmp_path


def test_cub_is_split_by_species(cub):
    assert {record.group[:3] for record in read_dataset(cub)} == {"002", "003"}
    assert {record.group[:3] for record in read_dataset(cub, test_split=True)} == {"001", "029"}


def test_crop_faces_right_with_keypoints_on_their_pixels(cub):
    for record in read_dataset(cub):
        image, keypoints = crop_to_box(record, 1.25, 100, use_keypoints=True)
        assert keypoints[BEAK, 0] > 0.5
        beak_pixel = image.getpixel(tuple(int(50 + 50 * value) for value in keypoints[BEAK]))
        assert min(beak_pixel) > 200


def test_occluded_keypoint_is_imputed_from_visible_ones():
    rng = np.random.default_rng(0)
    expected = rng.normal(size=(200, 1, 2)) + rng.normal(size=(8, 2))  # one translated pose
    occluded = expected.copy()
    occluded[:20, 3] = np.nan
    imputed = impute_occluded_keypoints(occluded)
    np.testing.assert_allclose(imputed[20:], expected[20:], atol=1e-9)
    assert np.abs(imputed[:20, 3] - expected[:20, 3]).mean() < 0.1


def test_mismatched_caption_is_from_another_species(cub):
    records = read_dataset(cub)
    species_ids = [[float(record.group[:3])] for record in records for _ in record.captions]
    loader = BatchLoader(records, build_cache(records), torch.tensor(species_ids), stage=1)
    batch = loader.sample_batch(100, np.random.default_rng(0), blend_captions=True)
    assert (batch.text_embedding + batch.mismatched_embedding == 2 + 3).all()
    assert batch.real_images.shape == (100, 3, 64, 64)
    assert batch.keypoints.isfinite().all()


def test_augmentation_moves_keypoints_with_pixels():
    images = torch.zeros(16, 3, 64, 64)
    images[:, :, 20, 40] = 1
    keypoints = torch.tensor([81 / 64 - 1, 41 / 64 - 1]).expand(16, 8, 2)
    augment = Augmentation.sample(16, 1.0, True, torch.Generator().manual_seed(0))
    images, keypoints = augment(images, keypoints)
    peaks = images[:, 0].flatten(1).argmax(1)
    expected = (torch.stack([peaks % 64, peaks // 64], 1) * 2 + 1) / 64 - 1
    assert torch.allclose(keypoints[:, 0], expected)
    assert len(peaks.unique()) > 8


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": "\ufeffred, small\r\n\r\n", "b.TXT": "blue"},
        {"a.caption": "red, small", "b.caption": "blue"},
        {
            "a.txt": "red,\nsmall\nNegative prompt: blurry\nSteps: 9, Sampler: Euler, Seed: 1",
            "b.txt": "blue\nSteps: 9, Sampler: Euler, Seed: 2",
        },
        {"caption.csv": 'caption,image_file\n"red, small",./a.png\nblue,b.JPG'},
        {"metadata.csv": 'file_name,text\na.png,"red, small"\nb.JPG,blue\n'},
        {"metadata.csv": ',file_name,text\n0,a.png,"red, small"\n1,b.JPG,blue\n'},
        {
            "Metadata.csv": (
                "\ufeffMy birds;\r\n\r\n Caption ;FILE_NAME\r\nred, small; a.png\r\n;\r\nblue;b.JPG"
            )
        },
        {
            "metadata.jsonl": json.dumps({"file_name": "a.png", "text": ["red, small"]})
            + '\n\n{"file_name": "b.JPG", "caption": "blue"}'
        },
    ],
)
def test_image_directory_reads_each_caption_format(uncaptioned_directory, files):
    for name, text in files.items():
        (uncaptioned_directory / name).write_bytes(text.encode())
    captions = [record.captions for record in read_dataset(uncaptioned_directory)]
    assert captions == [["red, small"], ["blue"]]


def write_files(root, files):
    """Write `files`, which maps paths to text, or to None for an image."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            Image.new("RGB", (8, 8)).save(root / name)
        else:
            (root / name).write_text(text)


COCO_CAPTIONS = {
    "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 3, "file_name": "b.jpg"}],
    "annotations": [{"image_id": 3, "caption": "blue"}, {"image_id": 7, "caption": "red"}],
}


@pytest.mark.parametrize(
    "files",
    [
        {
            "annotations/captions_val.json": json.dumps(COCO_CAPTIONS),
            "annotations/captions_train.json": json.dumps(COCO_CAPTIONS),  # without its images
            "val/a.jpg": None,
            "val/b.jpg": None,
        },
        {
            "0/metadata.jsonl": '{"prompt": "red"}',
            "0/samples/0.png": None,
            "1/metadata.jsonl": '{"prompt": "blue"}',
            "1/samples/0.png": None,
        },
        {"a.jfif": None, "b.avif": None, "a.txt": "red", "b.txt": "blue"},
        {
            ".a/a.gif": None,
            "b.png": None,
            "metadata.csv": "file_name,text\n.a/a.gif,red\nb.png,blue",
        },
    ],
)
def test_image_directory_reads_each_layout(tmp_path, files):
    write_files(tmp_path, files)
    records = read_dataset(tmp_path)
    assert [record.captions for record in records] == [["red"], ["blue"]]
    assert {open_rgb(record.path).size for record in records} == {(8, 8)}


def test_symlinked_directory_is_read_once(captioned_directory, tmp_path):
    (tmp_path / "link").symlink_to(captioned_directory)
    (tmp_path / "cycle").symlink_to(tmp_path)
    assert len(read_dataset(tmp_path)) == 4


@pytest.mark.parametrize(
    "files", [{"c.HEIC": ""}, {"c.psd": "", "metadata.csv": "file_name,text\nc.psd,red"}]
)
def test_unsupported_image_format_is_named(tmp_path, files):
    write_files(tmp_path, files)
    with pytest.raises(InputError, match=r"(?s)not supported.*c\."):
        read_dataset(tmp_path)


def test_cub_is_found_under_birds(cub, tmp_path):
    (tmp_path / "birds").symlink_to(cub)
    assert len(read_dataset(tmp_path)) == 12


@pytest.mark.parametrize(
    ("filename", "text"),
    [
        ("a.txt", "red, small\n\nblue"),
        ("a.csv", 'My prompts\nPrompts,Category\n"red, small",x\n,\nblue,y'),
        ("a.csv", 'prompt\nred, small\n"blue"'),
        ("a.TSV", "id\tPrompt\n1\tred, small\n2\tblue"),
        ("a.jsonl", '{"prompt": "red, small"}\n{"Caption": ["blue"]}'),
    ],
)
def test_caption_file_reads_each_format(tmp_path, filename, text):
    write_files(tmp_path, {filename: text})
    assert read_caption_file(tmp_path / filename) == ["red, small", "blue"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("red\nblue", "no column named text or caption"), ("id,text\n1,red, small", "many cells")],
)
def test_ambiguous_caption_table_is_refused(tmp_path, text, message):
    write_files(tmp_path, {"a.csv": text})
    with pytest.raises(InputError, match=message):
        read_caption_file(tmp_path / "a.csv")


def test_uncaptioned_image_is_named(uncaptioned_directory):
    (uncaptioned_directory / "a.txt").write_text("red")
    with pytest.raises(InputError, match=r"(?s)No caption.*b\.JPG"):
        read_dataset(uncaptioned_directory)


def test_unreadable_image_is_named(uncaptioned_directory):
    for name in "a.txt", "b.txt", "a.png":
        (uncaptioned_directory / name).write_text("red")
    with pytest.raises(InputError, match=r"(?s)cannot be read.*a\.png"):
        build_cache(read_dataset(uncaptioned_directory))


def test_missing_directory_error_shows_expected_layout(tmp_path):
    with pytest.raises(InputError, match=r"(?s)no images.*CUB_200_2011/images\.txt"):
        read_dataset(tmp_path / "typo")


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), (255, 255, 255)),
        (Image.fromarray(np.full((4, 4), 0x8000, np.uint16)), (128, 128, 128)),
    ],
)
def test_open_rgb_converts_transparent_and_16_bit_images(tmp_path, image, expected):
    image.save(tmp_path / "image.png")
    assert open_rgb(tmp_path / "image.png").getpixel((0, 0)) == expected


def test_open_rgb_applies_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (8, 4)).save(tmp_path / "rotated.jpg", exif=exif)
    assert open_rgb(tmp_path / "rotated.jpg").size == (4, 8)
