"""The files in a tar or zip archive. Nothing is written to disk."""

import copy
import io
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from itertools import chain
from lzma import LZMAError
from typing import IO, Self

import zstandard

from vtrace.read.limits import Allowance
from vtrace.read.streams import CHUNK_BYTES, ChunkFile, Chunks, UnreadableError, failing, reason_of

MAX_HELD_ZIP_BYTES = 256 << 20
MAX_HELD_TAR_BYTES = 32 << 20
_MAX_TAR_HEADER_BYTES = 1 << 20
_MAX_NAME = 4096
_TAR_ERRORS = (tarfile.TarError, ValueError, OverflowError, RecursionError, IndexError)
_ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, LZMAError),
    *(OSError, EOFError, ValueError, OverflowError, NotImplementedError),
)
_ZIP_ZSTANDARD = 93

Member = tuple[str, Chunks]


def tar_batches(chunks: Chunks, allowance: Allowance) -> Iterator[list[Member]]:
    """Members, which may be read in any order within a batch.

    A tar can only be read forwards, and rotated files come in any order; so members are held,
    compressed, until there is no more room.
    """
    packer = zstandard.ZstdCompressor(level=1)
    batch: list[Member] = []
    held = 0
    try:
        for name, content in _tar_members(chunks, allowance):
            frames: deque[bytes] = deque()
            try:
                while held < MAX_HELD_TAR_BYTES and (chunk := next(content, None)):
                    frames.append(packer.compress(chunk))
                    held += len(frames[-1])
            except UnreadableError as error:
                content = failing(str(error))
            batch.append((name, chain(_unpack(frames), content)))
            if held >= MAX_HELD_TAR_BYTES:
                yield batch
                batch, held = [], 0
    except Exception:
        yield batch
        raise
    yield batch


def _unpack(frames: deque[bytes]) -> Chunks:
    while frames:
        yield zstandard.decompress(frames.popleft())


class _Header(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        """tarfile ends quietly at a bad header, which would hide that members were lost."""
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):
                raise
            raise tarfile.ReadError(str(error)) from error

    def _proc_member(self, tar: tarfile.TarFile) -> Self:
        # A long name or an extended header is read into memory whole.
        if self.size < 0 or (not self.isreg() and self.size > _MAX_TAR_HEADER_BYTES):
            raise tarfile.ReadError("oversized header")
        return super()._proc_member(tar)  # type: ignore[misc,no-any-return]


class _TarFile(ChunkFile):
    """Seeks forwards, and fills each read."""

    position = 0

    def read(self, size: int = -1) -> bytes:
        data = b""
        while len(data) < size and (more := super().read(size - len(data))):
            data += more
        self.position += len(data)
        return data

    def tell(self) -> int:
        return self.position

    def seek(self, offset: int, whence: int = 0) -> int:
        while self.position < offset and self.read(min(CHUNK_BYTES, offset - self.position)):
            pass
        return self.position


def _tar_members(chunks: Chunks, allowance: Allowance) -> Iterator[Member]:
    file = _TarFile(chunks)
    try:
        tar = tarfile.TarFile(fileobj=file, tarinfo=_Header, errors="replace")
        while header := tar.next():
            allowance.count_file()
            tar.members.clear()  # type: ignore[attr-defined]
            if header.isreg():
                yield header.name.removeprefix("./")[-_MAX_NAME:], _tar_content(file, tar, header)
            # Skipped here, since tarfile would step back over a member's last byte.
            file.seek(tar.offset)
            if file.position < tar.offset:
                raise tarfile.ReadError("cut short")
    except _TAR_ERRORS:
        raise file.error or UnreadableError("the tar archive is cut short or damaged") from None
    if file.error:
        raise file.error


def _tar_content(file: _TarFile, tar: tarfile.TarFile, header: tarfile.TarInfo) -> Chunks:
    # A sparse member's holes are not stored, and the zeros that they stand for say nothing.
    end = min(file.position + header.size, tar.offset)
    while file.position < end:
        if not (chunk := file.read(min(CHUNK_BYTES, end - file.position))):
            raise file.error or UnreadableError("the tar archive is cut short")
        yield chunk


def hold_zip(chunks: Chunks) -> IO[bytes]:
    """A zip's directory is at its end, so one that is no file on disk is held in memory."""
    held = io.BytesIO()
    for chunk in chunks:
        held.write(chunk)
        if held.tell() > MAX_HELD_ZIP_BYTES:
            raise UnreadableError(
                f"a zip in a pipe or in another archive is over {MAX_HELD_ZIP_BYTES >> 20} MiB; "
                "save it as a file of its own"
            )
    return held


def zip_batches(file: IO[bytes], allowance: Allowance) -> Iterator[list[Member]]:
    try:
        archive = zipfile.ZipFile(file)
    except _ZIP_ERRORS:
        raise UnreadableError("the zip archive is cut short or damaged") from None
    batch: list[Member] = []
    try:
        for entry in archive.infolist():
            allowance.count_file()
            if not entry.filename.endswith("/"):
                batch.append((entry.filename, allowance.expanded(_zip_content(archive, entry))))
    except Exception:
        yield batch
        raise
    yield batch


def _zip_content(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Chunks:
    if entry.flag_bits & 1:
        raise UnreadableError("encrypted")
    if entry.compress_type in (zipfile.ZIP_BZIP2, _ZIP_ZSTANDARD):
        # zipfile would expand it without bound. As stored, it is an ordinary compressed file.
        entry = copy.copy(entry)
        entry.compress_type, entry.file_size = zipfile.ZIP_STORED, entry.compress_size
        del entry.CRC
    step = 4096 if entry.compress_type == zipfile.ZIP_LZMA else CHUNK_BYTES
    try:
        with archive.open(entry) as member:
            while chunk := member.read(step):
                yield chunk
    except _ZIP_ERRORS as error:
        raise UnreadableError(f"cannot be expanded: {reason_of(error).lower()}") from None
