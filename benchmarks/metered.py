"""Run a command, then print its seconds and peak bytes as a last line.

Linux counts a parent's peak memory towards each process that it starts, so this one stays small.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"\n{time.perf_counter() - start} {peak * (1 if sys.platform == 'darwin' else 1024)}")
    sys.exit(status)
