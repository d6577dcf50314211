"""Exclusion rules, statistics and power simulation."""
