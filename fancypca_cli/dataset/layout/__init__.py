"""A layout says what a dataset is. This reads, prints and applies one, and guesses nothing."""
