"""Running one version on one input, and saying what it did."""
