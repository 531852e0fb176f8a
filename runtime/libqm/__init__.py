"""``libqm``: the matcher for C and C++ programs. Its interface is ``include/qm.h``."""
