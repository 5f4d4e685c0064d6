"""The connections to the supervisor's broker socket.

Each request has a connection to itself until it is answered, so threads share nothing but the idle ones.
"""

import os
from contextlib import suppress
from socket import AF_UNIX, MSG_NOSIGNAL, socket
from struct import Struct
from threading import Semaphore, current_thread, main_thread

_SOCKET = "/tmp/.plimsoll-broker"
_MAX_MESSAGE = 8 << 20
_MAX_CONNECTIONS = 128
_FIRST_READ = 16 << 10
_PREFIX = Struct(">II")  # A message's ID and its length.
# An ID is not needed here, so it tells the supervisor when other threads may be about to make calls too.
_FROM_THREAD = 0xFFFFFFFF

_idle: list[socket] = []
_slots = Semaphore(_MAX_CONNECTIONS)


def reset() -> None:
    """Closes the connections of an earlier cell or of a parent process, and frees any slot that an interrupt leaked."""
    global _slots
    _slots = Semaphore(_MAX_CONNECTIONS)
    with suppress(IndexError):
        while True:
            _idle.pop().close()


os.register_at_fork(after_in_child=reset)


def exchange(message: bytes) -> bytearray:
    """Returns the answer. Raises OSError if the call that the code belongs to ends first."""
    if len(message) > _MAX_MESSAGE:
        raise ValueError(f"a request may have at most {_MAX_MESSAGE} bytes, not {len(message)}")
    message_id = 0 if current_thread() is main_thread() else _FROM_THREAD
    with _slots:
        connection = _send(_PREFIX.pack(message_id, len(message)) + message)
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
    """Writes a request on an idle connection or a new one, and returns that connection."""
    while True:
        try:
            connection = _idle.pop()
            reused = True
        except IndexError:
            connection = socket(AF_UNIX)
            reused = False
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
    """Returns at least `length` bytes: `start`, which was already read, and then what was missing."""
    data = bytearray(length)
    data[: len(start)] = start
    unfilled = memoryview(data)[len(start) :]
    while unfilled:
        count = connection.recv_into(unfilled)
        if not count:
            raise ConnectionResetError
        unfilled = unfilled[count:]
    return data
