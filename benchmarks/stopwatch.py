"""Run a command with its output on standard error, and print its wall seconds and peak bytes.

A process of its own, since a child's peak memory is never reported as less than that of the parent that started it.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
    seconds, unit = time.perf_counter() - start, 1 if sys.platform == "darwin" else 1024
    print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
    sys.exit(status)
