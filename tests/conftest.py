import os

import hypothesis

# Tests run side by side, and torch would otherwise start a thread for each core in each of them.
os.environ.setdefault("OMP_NUM_THREADS", "1")

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("repeatable")
