"""Whole tltest commands, timed beside their baselines. `python -m benchmarks --help` lists the jobs."""
