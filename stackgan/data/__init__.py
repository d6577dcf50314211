"""Captioned image datasets: reading, decoding, caching and batching."""
