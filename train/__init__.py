"""Training matchers. This package alone needs torch."""
