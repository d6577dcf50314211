"""Drivers shared by tests and benchmarks: subprocesses, a browser and simulated raters."""
