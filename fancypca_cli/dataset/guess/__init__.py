"""Draft a layout from names and pixels. Start with `draft.py`."""
