"""Makes the archives of the tests in /srv/www, the same each time."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path
from tarfile import CHRTYPE, DIRTYPE, LNKTYPE, REGTYPE, SYMTYPE

WWW = Path("/srv/www")


def tar(*members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, kind, text in members:
            info = tarfile.TarInfo(name)
            info.type, info.mtime, info.uid, info.uname = kind, 1_000_000_000, 4321, "daemon"
            info.mode = 0o750 if kind == DIRTYPE or name.endswith(("run", "same")) else 0o640
            if kind == REGTYPE:
                info.size = len(text)
            else:
                info.linkname = text
            archive.addfile(info, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(*members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, mode, text in members:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def app(version):
    return tar(
        ("app", DIRTYPE, ""),
        ("app/bin", DIRTYPE, ""),
        ("app/bin/run", REGTYPE, version),
        ("app/" + "long" * 40, REGTYPE, "long"),
        ("app/link", SYMTYPE, "/etc/hostname"),
        ("app/same", LNKTYPE, "app/bin/run"),
    )


first = ("a/first", REGTYPE, "x")
for name, content in {
    "app.tar": app("1"),
    "app2.tar": app("2"),
    "app.tgz": gzip.compress(app("1"), mtime=0),
    "app.tar.bz2": bz2.compress(app("1")),
    "app.tar.xz": lzma.compress(app("1")),
    "dot.tar": tar((".", DIRTYPE, ""), ("./a", REGTYPE, "a"), ("./b", REGTYPE, "b")),
    "flat.tar": tar(("a", REGTYPE, "a"), ("b", REGTYPE, "b")),
    "app.zip": zipped(("app/", 0o40750, ""), ("app/run", 0o100755, "1"), ("app/link", 0o120777, "run")),
    "bad-up.tar": tar(first, ("a/../../outside/new", REGTYPE, "x")),
    "bad-root.tar": tar(first, ("/outside/new", REGTYPE, "x")),
    "bad-link.tar": tar(first, ("a/out", SYMTYPE, "/outside"), ("a/out/new", REGTYPE, "x")),
    "bad-folder.tar": tar(first, ("a/out", SYMTYPE, "/outside"), ("a/out", DIRTYPE, "")),
    "bad-hard.tar": tar(first, ("a/hard", LNKTYPE, "/outside/old"), ("a/hard", REGTYPE, "x")),
    "bad-both.tar": tar(first, ("a/out", SYMTYPE, "/outside"), ("a/hard", LNKTYPE, "a/out/old")),
    "bad-device.tar": tar(first, ("a/disk", CHRTYPE, "")),
    "bad-cut.tgz": gzip.compress(app("1"))[:-4],
    "bad-text.tar": b"<html>Not here</html>",
    "bad-up.zip": zipped(("a/first", 0o644, "x"), ("../outside/new", 0o644, "x")),
    "bad-link.zip": zipped(("a/out", 0o120777, "/outside"), ("a/out/new", 0o644, "x")),
    "implied.tar": tar(("a/out/new", REGTYPE, "x")),
    "over.tar": tar(("a/out", SYMTYPE, "/outside/old"), ("a/out", REGTYPE, "x")),
}.items():
    (WWW / name).write_bytes(content)
