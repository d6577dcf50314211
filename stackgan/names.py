"""The names of the bundled models and of their dataset."""

CUB_NAME = "CUB-200-2011"
DISPLAY_NAMES = {"none": "Plain StackGAN", "icr": "ICR", "iccr": "ICCR"}
COMPARED_NAMES = ("icr", "iccr")


def get_display_name(name: str) -> str:
    """Return the label of the model `name`. A model that is not bundled keeps its name."""
    return DISPLAY_NAMES.get(name, name)
