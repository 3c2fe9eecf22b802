"""Runs a command, and kills its whole process group once it ends or standard input closes.

The kernel closes the pipe even when cosplay is killed outright, so no server or trainer is ever
left holding a GPU. `Child` runs this file as a script, at the head of a new process group.
"""

import os
import signal
import subprocess
import sys
import time
from threading import Thread

GRACE = 15


def main() -> None:
    try:
        command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(str(error))

    def end_when_abandoned() -> None:
        sys.stdin.read()
        command.terminate()
        time.sleep(GRACE)
        command.kill()

    Thread(target=end_when_abandoned, daemon=True).start()
    try:
        if (status := command.wait()) < 0:
            print(f"It was ended by {signal.Signals(-status).name}.", file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
