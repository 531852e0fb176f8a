"""The model folder: its manifest, where to find it, and the default one."""
