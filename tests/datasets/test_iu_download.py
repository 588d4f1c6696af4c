"""`tadect download iu`, against a server on loopback."""

import gzip
import io
import logging
import random
import socket
import subprocess
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from filelock import FileLock

from tadect.cli import main
from tadect.config.workflow import DatasetSettings
from tadect.datasets import iu

REPORTS, PNGS = "NLMCXR_reports.tgz", "NLMCXR_png.tgz"
PAGE = b"<!DOCTYPE html><title>Down for maintenance</title>"
IMAGES = {f"CXR{n}_IM-000{n}-1001.png": random.Random(n).randbytes(30_000) for n in (1, 2, 3)}
XML = {
    f"ecgen-radiology/{n}.xml": (
        f'<eCitation><uId id="CXR{n}"/><MeSH><major>normal</major></MeSH>'
        f'<parentImage id="CXR{n}_IM-000{n}-1001"/></eCitation>'
    ).encode()
    for n in (1, 2, 3)
}


def tgz(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, target in links:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


ARCHIVE = tgz({f"./{name}": content for name, content in IMAGES.items()} | {"./Thumbs.db": b"x"})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.removeprefix("/collections/")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.requests.append((name, start))
        if name not in server.files:
            return self.send_error(404)
        content, start = server.files[name], start * server.honours_range
        if start and start >= len(content):
            return self.send_error(416)
        self.send_response(206 if start else 200)
        if start:
            total = len(content) if server.gives_length else "*"
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{total}")
        if server.gives_length:
            self.send_header("Content-Length", str(len(content) - start))
        self.end_headers()
        end = server.cuts.pop(0) if server.cuts and name == PNGS else None
        self.wfile.write(content[start:end])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Serve the release on loopback, which replaces the default URL and is the only host."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {REPORTS: tgz(XML), PNGS: ARCHIVE}
        server.honours_range = server.gives_length = True
        # `cuts` holds the byte at which each next response for the images breaks off.
        server.requests, server.cuts = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/collections/"
        connect = socket.create_connection

        def connect_to_the_server(address, *args, **kwargs):
            assert address == server.server_address
            return connect(address, *args, **kwargs)

        monkeypatch.setattr(socket, "create_connection", connect_to_the_server)
        monkeypatch.setattr("tadect.cli.download.OPEN_I_URL", server.url)
        monkeypatch.setenv("no_proxy", "*")
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def root(tmp_path):
    return tmp_path / "open i"


def download(root, *options):
    main(["download", "iu", str(root), *options])


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def images_read(root):
    paths = iu.read(root, DatasetSettings(), quick=True).images.path
    return {Path(path).name: (root / path).read_bytes() for path in paths}


def image_offsets(server):
    return [start for name, start in server.requests if name == PNGS]


def test_a_download_is_a_root_and_shows_its_progress_and_licence(server, root, caplog, capsys):
    caplog.set_level(logging.INFO)
    download(root, "--url", server.url.rstrip("/"))
    assert images_read(root) == IMAGES
    assert {path.name for path in root.glob("[!.]*")} == {REPORTS, PNGS, "NLMCXR_png"}
    assert "CC BY-NC-ND 4.0" in caplog.text
    assert f"{PNGS}: 100%" in capsys.readouterr().err


def test_a_finished_download_is_not_repeated_even_without_its_archive(server, root):
    download(root)
    (root / PNGS).unlink()
    download(root)
    assert server.requests == [(REPORTS, 0), (PNGS, 0)]


@pytest.mark.parametrize(
    "files",
    [
        XML | IMAGES,
        {REPORTS: tgz(XML)} | {f"images/{name}": content for name, content in IMAGES.items()},
        {
            "indiana_reports.csv": b"uid,MeSH,findings,impression\n1,normal,Clear.,Normal.\n",
            "indiana_projections.csv": b"uid,filename,projection\n1,1_IM-1-1.dcm.png,Frontal\n",
            "images/images_normalized/1_IM-1-1.dcm.png": b"pixels",
        },
    ],
    ids=["unpacked", "images unpacked", "kaggle"],
)
def test_a_users_whole_copy_is_left_alone(server, root, files):
    write(root, files)
    before = set(root.rglob("*"))
    download(root)
    assert server.requests == [] and set(root.rglob("*")) == before


def test_archives_that_the_user_saved_are_unpacked_without_the_network(server, root):
    write(root, server.files)
    download(root)
    assert server.requests == [] and images_read(root) == IMAGES


@pytest.mark.parametrize("folder", [".", "NLMCXR_png"])
def test_a_half_unpacked_copy_is_completed_and_other_files_are_kept(root, folder):
    write(root, dict(list(XML.items())[:2]))
    write(root / folder, {"CXR1_IM-0001-1001.png": b"cut short", "notes.txt": b"mine"})
    download(root)
    assert images_read(root) == IMAGES
    assert (root / folder / "notes.txt").read_bytes() == b"mine"


def test_a_truncated_xml_file_is_replaced_by_the_reports_archive(server, root):
    write(root, XML | IMAGES | {"ecgen-radiology/3.xml": b"<eCit"})
    download(root)
    assert server.requests == [(REPORTS, 0)] and images_read(root) == IMAGES


@pytest.mark.parametrize("gives_length", [True, False])
@pytest.mark.parametrize("honours_range", [True, False])
def test_a_broken_connection_is_resumed(server, root, honours_range, gives_length):
    server.honours_range, server.gives_length = honours_range, gives_length
    server.cuts = [20_000, 50_000]
    download(root)
    assert image_offsets(server) == [0, 20_000, 50_000]
    assert (root / PNGS).read_bytes() == ARCHIVE


@pytest.mark.parametrize("gives_length", [True, False])
def test_a_stalled_download_leaves_no_archive_and_the_next_run_resumes(server, root, gives_length):
    server.gives_length, server.cuts = gives_length, [20_000, 20_000]
    with pytest.raises(SystemExit, match=r"failed after 20,000 bytes.*again to resume"):
        download(root)
    assert not (root / PNGS).exists() and images_read(root) == {}
    download(root)
    assert image_offsets(server) == [0, 20_000, 20_000] and images_read(root) == IMAGES


def test_a_whole_partial_file_is_accepted_after_416(server, root):
    write(root, {f"{PNGS}.part": ARCHIVE})
    download(root)
    assert image_offsets(server) == [len(ARCHIVE)] and images_read(root) == IMAGES


@pytest.mark.parametrize("received", [20_000, 150_000], ids=["206", "416"])
def test_a_file_that_changed_meanwhile_is_started_again(server, root, received):
    earlier = tgz({"CXR1_IM-0001-1001.png": random.Random(0).randbytes(200_000)})
    write(root, {f"{PNGS}.part": earlier[:received]})
    download(root)
    assert image_offsets(server) == [received, 0] and (root / PNGS).read_bytes() == ARCHIVE


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PAGE, "sent a web page"),
        (b"PK\x03\x04", "some other file"),
        (ARCHIVE[:50_000], "damaged archive.*ended before"),
        (ARCHIVE[:-8] + bytes(8), "damaged archive.*CRC"),
        (gzip.compress(PAGE), "damaged archive"),
        (None, "answered 404"),
    ],
    ids=["html", "zip", "truncated", "checksum", "gzipped html", "absent"],
)
def test_a_bad_answer_is_refused_with_its_cause_and_cure(server, root, content, cause):
    server.files = {REPORTS: tgz(XML)} | ({PNGS: content} if content else {})
    with pytest.raises(SystemExit, match=f"{cause}.*name a mirror with --url"):
        download(root)
    assert list(root.glob("NLMCXR_png*")) == []


@pytest.mark.parametrize("honours_range", [True, False])
def test_an_error_page_does_not_cost_the_bytes_received(server, root, honours_range):
    write(root, {f"{PNGS}.part": ARCHIVE[:20_000]})
    server.files[PNGS], server.honours_range = PAGE, honours_range
    with pytest.raises(SystemExit, match="sent a web page"):
        download(root)
    assert (root / f"{PNGS}.part").read_bytes() == ARCHIVE[:20_000]


@pytest.mark.parametrize("name", [REPORTS, PNGS])
def test_a_users_half_archive_is_named_and_the_advice_works(server, root, name):
    write(root, {name: server.files[name][:100]})
    with pytest.raises(SystemExit, match=rf"damaged or incomplete.*Rename it to {name}\.part"):
        download(root)
    (root / name).rename(root / f"{name}.part")
    download(root)
    assert (name, 100) in server.requests and images_read(root) == IMAGES


def test_no_image_is_read_until_all_are_unpacked(root, monkeypatch):
    seen, extract = [], tarfile.TarFile.extractfile

    def interrupt_the_last_image(archive, member):
        if member.name.endswith("0003-1001.png"):
            seen.append(iu.find_images(root))
            raise KeyboardInterrupt
        return extract(archive, member)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(tarfile.TarFile, "extractfile", interrupt_the_last_image)
        download(root)
    assert seen == [{}] and list(root.rglob("*.png")) == []
    # A killed process would also leave its draft behind.
    write(root, {".unpacking/NLMCXR_png/CXR9_IM-0009-1001.png": b"stale"})
    download(root)
    assert {path.name for path in root.rglob("*.png")} == set(IMAGES)


def test_paths_and_links_in_an_archive_stay_inside_the_image_folder(server, root, tmp_path):
    prefixes = ["../../../", f"{tmp_path}/", "nested/"]
    files = {prefix + name: IMAGES[name] for prefix, name in zip(prefixes, IMAGES, strict=True)}
    server.files[PNGS] = tgz(files, links=[("CXR4_IM-0004-1001.png", str(tmp_path))])
    download(root)
    assert set(tmp_path.rglob("*.png")) == {root / "NLMCXR_png" / name for name in IMAGES}


def test_an_archive_without_images_is_refused(server, root):
    server.files[PNGS] = tgz(XML)
    with pytest.raises(SystemExit, match="holds no Open-i image"):
        download(root)


def test_an_archive_that_lacks_listed_images_is_reported_and_fetched_once(server, root, caplog):
    server.files[PNGS] = tgz(dict(list(IMAGES.items())[:2]))
    download(root)
    download(root)
    assert "lacks some images" in caplog.text and image_offsets(server) == [0]


def test_a_second_download_into_the_same_folder_is_refused(server, root):
    root.mkdir()
    with FileLock(root / ".download.lock"), pytest.raises(SystemExit, match="Another download"):
        download(root)
    assert server.requests == []


def test_a_url_without_a_scheme_is_refused(root):
    with pytest.raises(SystemExit, match="should start with https://"):
        download(root, "--url", "collections/")


def test_the_help_names_the_release_and_imports_no_heavy_package():
    command = [sys.executable, "-X", "importtime", "-m", "tadect", "download", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "https://openi.nlm.nih.gov/imgs/collections/" in "".join(shown.stdout.split())
    imported = {line.split("|")[-1].strip() for line in shown.stderr.splitlines()}
    assert "argparse" in imported and not imported & {"numpy", "pandas", "torch"}
