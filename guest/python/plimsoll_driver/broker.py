"""The line to the broker. A call has a connection to itself, so threads need no more than a pool."""

import os
from contextlib import suppress
from socket import AF_UNIX, MSG_NOSIGNAL, socket
from struct import Struct
from threading import Semaphore

_SOCKET = "/tmp/.plimsoll-broker"
_MAX_MESSAGE = 8 << 20
_MAX_CONNECTIONS = 32
_FIRST_READ = 16 << 10
_PREFIX = Struct(">II")

_idle: list[socket] = []
_turns = Semaphore(_MAX_CONNECTIONS)


def reset() -> None:
    """Forgets the connections of an earlier cell or of a parent, and any turn that an interrupt lost."""
    global _turns
    _turns = Semaphore(_MAX_CONNECTIONS)
    with suppress(IndexError):
        while True:
            _idle.pop().close()


os.register_at_fork(after_in_child=reset)


def exchange(message: bytes) -> bytearray:
    """Returns the answer. Raises OSError if the call that the code belongs to ends first."""
    if len(message) > _MAX_MESSAGE:
        raise ValueError(f"a request may have at most {_MAX_MESSAGE} bytes, not {len(message)}")
    with _turns:
        connection = _send(_PREFIX.pack(0, len(message)) + message)
        try:
            # Nothing follows the answer, so one read can take all of a small one.
            start = _receive(connection, _PREFIX.size, connection.recv(_FIRST_READ))
            _, length = _PREFIX.unpack_from(start)
            answer = _receive(connection, length, start[_PREFIX.size :])
        except BaseException:
            connection.close()
            raise
        _idle.append(connection)
        return answer


def _send(frame: bytes) -> socket:
    while True:
        try:
            connection, reused = _idle.pop(), True
        except IndexError:
            connection, reused = socket(AF_UNIX), False
        try:
            if not reused:
                connection.settimeout(None)  # A cell may have set a default.
                connection.connect(_SOCKET)
            connection.sendall(frame, MSG_NOSIGNAL)
            return connection
        except BaseException as error:
            connection.close()
            # A request that was not written whole was not made, so it is safe to try again.
            if not (reused and isinstance(error, ConnectionError)):
                raise


def _receive(connection: socket, length: int, start: bytes | bytearray) -> bytearray:
    """Returns start, and as much more as it lacks of that length."""
    data = bytearray(length)
    data[: len(start)] = start
    rest = memoryview(data)[len(start) :]
    while rest:
        if not (count := connection.recv_into(rest)):
            raise ConnectionResetError
        rest = rest[count:]
    return data
