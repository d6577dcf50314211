"""Analysis results formatted as terminal text and as an HTML report."""
