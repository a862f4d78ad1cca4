"""Find the strength that helps a model. Start with `run.py`."""
