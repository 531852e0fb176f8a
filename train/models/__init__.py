"""The architectures, in torch."""
