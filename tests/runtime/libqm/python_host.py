"""A Python program that calls the library: python_host.py LIBRARY MODEL CDLL|PyDLL."""

import ctypes
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

qm = getattr(ctypes, sys.argv[3])(sys.argv[1])
qm.qm_last_error.restype = ctypes.c_char_p


def load():
    model = ctypes.c_void_p()
    assert qm.qm_model_load(os.fsencode(sys.argv[2]), None, ctypes.byref(model)) == 0
    return model


def score(model, texts=("怎么退款",)):
    a = (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))
    b = (ctypes.c_char_p * len(texts))(*["如何申请退款".encode()] * len(texts))
    scores = (ctypes.c_float * len(texts))()
    status = qm.qm_score(model, a, b, ctypes.c_size_t(len(texts)), scores)
    return status or scores[0]


with ThreadPoolExecutor(4) as pool:
    models = list(pool.map(lambda _: load(), range(4)))
    [found] = set(pool.map(score, models))
# Forking among threads is what is tested here, and Python warns of it.
warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
if not os.fork():
    os._exit(0 if (score(models[0]), score(load())) == (3, found) else 1)
assert os.wait()[1] == 0

endless = [f"{number} {'怎么退款' * 15}" for number in range(100_000)]
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
interrupt = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
try:
    interrupt.start()
    score(models[0], endless)
    sys.exit("Ctrl-C was lost")
except KeyboardInterrupt:
    assert score(models[0]) == found
for model in models:
    qm.qm_model_free(model)
print(found)
