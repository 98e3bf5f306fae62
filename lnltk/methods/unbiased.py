"""Higashimoto et al., "Unbiased Pseudo-Labeling for Learning with Noisy Labels", 2024."""

from typing import Literal

from lnltk.methods.dividemix import DivideMix, DivideMixSettings


class UnbiasedSettings(DivideMixSettings):
    bias: Literal["none", "model", "data", "both"] = "both"


class Unbiased(DivideMix):
    """DivideMix with both networks' class bias taken out of its guessed labels."""

    name = "unbiased"
    settings_type = UnbiasedSettings
