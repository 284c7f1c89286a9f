"""Small servers for what the emulator will not do: broken HTTP, TLS and proxying."""

import contextlib
import select
import socket
import socketserver
import threading


@contextlib.contextmanager
def serving(handle, host="127.0.0.1"):
    """Call `handle(connection)` for each connection, and yield the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                handle(self.request)

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with Server((host, 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def read_request(connection):
    with connection.makefile("rb") as file:
        head = list(iter(file.readline, b"\r\n"))
        [length] = [line[15:] for line in head if line.lower().startswith(b"content-length:")]
        file.read(int(length))


def relay(connection, port, first=b""):
    """Pass bytes both ways between a connection and a local port."""
    with socket.create_connection(("127.0.0.1", port)) as upstream:
        upstream.sendall(first)
        peers = {connection: upstream, upstream: connection}
        while True:
            for source in select.select(list(peers), [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                peers[source].sendall(data)
