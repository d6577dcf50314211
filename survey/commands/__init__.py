"""The parsers and handlers of `python -m survey`. Heavy imports are lazy."""
