"""Turns the bytes of one HTTP reply into pieces of its decompressed body, in bounded steps. No I/O."""

import zlib

import httptools

from nodecpu_operator.sampling.sources.http_errors import bad_status, incomplete_reply
from nodecpu_operator.sampling.sources.reading import SourceError

MAX_BYTES = 32 * 2**20
# Most pages are one piece, and even one that is all short samples is parsed in about 25 ms.
PIECE_BYTES = 64 * 1024
_MAX_HEADER_BYTES = 32 * 1024
_GZIP_FORMAT = 16 + zlib.MAX_WBITS


class HttpReply:
    """Call `receive` with what the server sent, and then `next_piece` for as long as `has_piece`."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._chunks: list[bytes] = []
        self.on_body = self._chunks.append
        self._parser = httptools.HttpResponseParser(self)
        # Exporters that are shell scripts end their lines with a bare newline.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        self._status = 0
        self._states_its_end = self._compressed = False
        self._gzip_member: zlib._Decompress | None = None
        self._pending = b""
        self._header_bytes = self._body_bytes = 0
        self.received_bytes = 0
        self.has_piece = self.ended = self.keeps_alive = False

    def receive(self, data: bytes) -> None:
        """`data` is empty once the server has closed."""
        if not data:
            if self._status != 200 or self._states_its_end:
                raise incomplete_reply(self._port)
            self.ended = True
            return
        self.received_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if not self.ended and self._status in (0, 200):
                raise incomplete_reply(self._port) from error
            self.keeps_alive = False
        if self._status not in (0, 200):
            raise bad_status(self._status)
        self._pending = b"".join(self._chunks)
        self._chunks.clear()
        self.has_piece = bool(self._pending)
        # The parser collects each header or trailer whole, however long it is.
        self._header_bytes = 0 if self.has_piece else self._header_bytes + len(data)
        if self._header_bytes > _MAX_HEADER_BYTES:
            raise SourceError("Malformed", f"sends over {_MAX_HEADER_BYTES >> 10} KiB of headers on port {self._port}")

    def next_piece(self) -> bytes:
        if self._compressed:
            piece = self._decompress()
        else:
            piece, self._pending, self.has_piece = self._pending, b"", False
        self._body_bytes += len(piece)
        if self._body_bytes > MAX_BYTES or self.received_bytes > MAX_BYTES:
            raise SourceError("TooLarge", f"serves over {MAX_BYTES >> 20} MiB")
        return piece

    def check_complete(self) -> None:
        if self._gzip_member is not None:
            raise incomplete_reply(self._port)

    def close(self) -> None:
        """The parser refers back to this object, which would leave both to the garbage collector."""
        del self._parser

    def _decompress(self) -> bytes:
        member = self._gzip_member or zlib.decompressobj(_GZIP_FORMAT)
        try:
            piece = member.decompress(self._pending, PIECE_BYTES)
        except zlib.error as error:
            raise incomplete_reply(self._port) from error
        self._gzip_member = None if member.eof else member
        self._pending = member.unused_data if member.eof else member.unconsumed_tail
        self.has_piece = bool(self._pending) or (len(piece) == PIECE_BYTES and not member.eof)
        return piece

    # The parser calls the rest.

    def on_message_begin(self) -> None:
        if self._status:
            raise incomplete_reply(self._port)  # Stops it before a second reply is taken for more of the first.
        self._states_its_end = self._compressed = False

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"content-length" or (name == b"transfer-encoding" and b"chunked" in value.lower()):
            self._states_its_end = True
        elif name == b"content-encoding" and not self._status:
            self._compressed = b"gzip" in value.lower()

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status >= 200 or status == 101:  # The others come ahead of the real reply.
            self._status = status

    def on_message_complete(self) -> None:
        if self._status:
            self.ended, self.keeps_alive = True, self._parser.should_keep_alive()
