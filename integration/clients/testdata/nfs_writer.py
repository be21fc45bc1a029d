"""Appends each line from a TCP peer to a locked file, and echoes the line once it is synced. Usage: FILE HOST PORT"""

import fcntl
import os
import socket
import sys


def serve(path: str, host: str, port: int) -> None:
    records = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644)
    # If a failover loses this lock, Linux fails every later write.
    fcntl.lockf(records, fcntl.LOCK_EX)
    with socket.create_connection((host, port)) as peer:
        for line in peer.makefile("rb"):
            try:
                os.write(records, line)
                os.fsync(records)
                peer.sendall(line)
            except OSError as error:
                peer.sendall(f"{error}\n".encode())


serve(sys.argv[1], sys.argv[2], int(sys.argv[3]))
