"""With this folder on PYTHONPATH, a server's clock runs ahead by the seconds in the file TEST_CLOCK."""

import os
import time
from pathlib import Path

_real_time_ns = time.time_ns
time.time_ns = lambda: _real_time_ns() + int(Path(os.environ["TEST_CLOCK"]).read_text()) * 10**9
