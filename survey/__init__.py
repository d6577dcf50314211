"""Blinded pairwise surveys of images from any source."""

lazy from survey.api import analyze, read_votes

__all__ = ["analyze", "read_votes"]
