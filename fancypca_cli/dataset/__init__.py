"""Which files SOURCE has, and the role of each. Start with `find.py`."""
