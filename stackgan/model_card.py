"""The model card of a set of models."""

from collections.abc import Mapping

import jinja2

from stackgan.manifest import ModelManifest
from stackgan.score_table import format_score_table


def format_model_card(manifests: Mapping[str, ModelManifest]) -> str:
    """Render card.md for the models in `manifests`, which are keyed by directory name."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("stackgan", "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    scores = {name: manifest.scores for name, manifest in manifests.items()}
    template = environment.get_template("card.md")
    return template.render(manifests=manifests, score_table=format_score_table(scores))
