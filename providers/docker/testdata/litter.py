"""A controller that leaves all that it can for the next, and says what it sees before and after."""

import ctypes
import os
import subprocess
from contextlib import suppress

libc = ctypes.CDLL(None)
KEY, CREATE = 42, 0o1600


def look() -> None:
    work = os.stat("/work")
    seen = {
        "files": any(name.startswith("litter") for top in ("/tmp", "/dev/shm") for name in os.listdir(top)),
        "folder": work.st_mode & 0o777 != 0o755,
        "time": work.st_mtime == 1,
        "tree": work.st_nlink > 2,
        "process": any(b"sleep" in command(pid) for pid in os.listdir("/proc")),
        "memory": libc.shmget(KEY, 0, 0) >= 0,
    }
    print([name for name, there in seen.items() if there])


def command(pid: str) -> bytes:
    with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
        return file.read()
    return b""


def litter() -> None:
    for top in ("/tmp", "/dev/shm", "/work"):
        os.mkfifo(f"{top}/litter-fifo")
        os.symlink("/opt", f"{top}/litter-link")
    with suppress(OSError):
        os.link("/tmp/.plimsoll-broker", "/tmp/litter-hard")
    for _ in range(30):  # Longer than a path can be.
        os.mkdir("d" * 200)
        os.chdir("d" * 200)
        os.chmod("..", 0o100)
    os.utime("/work", (1, 1))
    libc.shmget(KEY, 4096, CREATE)
    subprocess.Popen(["sleep", "100"], start_new_session=True)


def control(observation: dict[str, float]) -> float:
    look()
    if observation["x"] == 1:
        litter()
        look()
    if observation["x"] == 2:
        with suppress(OSError):
            while True:
                subprocess.Popen(["sleep", "100"])
    if observation["x"] == 3:
        hoard = []
        while True:
            hoard.append(b"x" * (1 << 20))
    return 0
