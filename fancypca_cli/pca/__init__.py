"""The method itself: moments, statistics, draws and the shift. It knows no image format."""
