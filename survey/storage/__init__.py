"""Persistence: the database, its mirror in a Hub bucket, and CSV files."""
