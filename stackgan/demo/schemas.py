"""The bodies of the requests that demo.js sends, and of their responses."""

from typing import Literal

from pydantic import BaseModel, Field

MAX_SEED = 2**32 - 1  # a study's secret seed is above this, so the demo cannot unblind it
COLLAPSE_TEST_NOISE_COUNT = 4


class Blend(BaseModel):
    """A second `caption`, and its `weight` in the interpolation with the first."""

    caption: str
    weight: float = Field(ge=0, le=1)


class ImagesRequest(BaseModel):
    """The images of one caption.

    Attributes:
        page_id: Identifies the browser tab. Its request with the highest `sequence` replaces
            its others.
        models: The names of the models to generate with.
        noise_count: The number of images per model. A `blend` always has one.
        typing_in: The caption that is being typed, whose last word may be incomplete.
    """

    page_id: str = Field(max_length=64)
    sequence: int
    caption: str
    models: list[str] = Field(min_length=1)
    seed: int = Field(ge=0, le=MAX_SEED)
    truncation: float = Field(ge=0, le=1)
    noise_count: int = Field(1, ge=1, le=COLLAPSE_TEST_NOISE_COUNT)
    blend: Blend | None = None
    typing_in: Literal["caption", "second_caption"] | None = None


class EncodedStages(BaseModel):
    """Both stages' images, as PNG data URLs."""

    stage1: str
    stage2: str


class ModelImages(BaseModel):
    """The `images` of the model `name` for `text`, the caption as that model reads it."""

    name: str
    label: str
    text: str
    images: list[EncodedStages]


class Notice(BaseModel):
    """The `text` that is shown in place of the typed caption, and a description of `changes`."""

    text: str
    changes: str


class ImagesResponse(BaseModel):
    """Each requested model's images, and a notice for each distinct corrected reading."""

    status: Literal["ok"] = "ok"
    models: list[ModelImages]
    notices: list[Notice]


class NoImagesResponse(BaseModel):
    """The `status` that explains why there are no images, with a `message` for the visitor."""

    status: Literal["incomplete", "invalid", "replaced", "busy"]
    message: str = ""


type DemoResponse = ImagesResponse | NoImagesResponse
