"""Original formats. Downloads go to a server on loopback, which serves small files under the real names."""

import gzip
import hashlib
import io
import pickle
import socket
import struct
import tarfile
import threading
import zipfile
from collections import Counter
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io
import torch
from torchvision.datasets import CIFAR100

from dail_core import progress
from dail_core.data.benchmarks import cifar, domainnet, download, idigits, mnist
from dail_core.data.listing import Entry, Listing, settle
from dail_core.data.lists import read_lists
from dail_core.errors import BadInput
from dail_core.machine_cache import cache_folder
from dail_core.settings.data import DataSettings
from tests.core.data.helpers import content, encoded, noise, stream_of


def md5(data):
    return hashlib.md5(data).hexdigest()


@pytest.fixture(autouse=True)
def no_network(monkeypatch, tmp_path_factory):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("DAIL_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("DAIL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def mirror(monkeypatch):
    state = SimpleNamespace(files={}, asked=[], faults=[], starts=[], has_ranges=True)
    monkeypatch.setattr(download, "PAUSES", (0, 0))

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.answer(200, state.files[self.path[1:]], 0)

        def do_GET(self):
            state.asked.append(self.path[1:])
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if state.has_ranges else 0
            state.starts.append(start)
            body, fault = state.files[self.path[1:]][start:], state.faults.pop(0) if state.faults else None
            if fault == "busy":
                self.answer(503, b"", 0)
            else:
                self.answer(206 if start else 200, body, len(body) // 2 if fault == "cut" else len(body))

        def answer(self, status, body, sent):
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:sent])

        def log_message(self, *message):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("DAIL_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        yield state
        server.shutdown()


def trust(monkeypatch, benchmark, files):
    monkeypatch.setattr(benchmark, "DOWNLOADS", [replace(d, md5=md5(files[d.name])) for d in benchmark.DOWNLOADS])
    return files


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def tar_gz(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def saved(save, value):
    buffer = io.BytesIO()
    save(buffer, value)
    return buffer.getvalue()


FINE, COARSE = ["ray", "shark", "oak", "pine"], ["fish", "trees"]
CIFAR_CONTENT = sorted(
    (COARSE[row // 2], FINE[row], part, noise((part, row), 32).tobytes())
    for part in ("train", "test")
    for row in range(4)
)


@pytest.fixture
def cifar_pickles(monkeypatch):
    files = {"meta": pickle.dumps({"fine_label_names": FINE, "coarse_label_names": COARSE})}
    for part in ("train", "test"):
        data = np.stack([noise((part, row), 32).transpose(2, 0, 1).ravel() for row in range(4)])
        rows = {"data": data, "fine_labels": [0, 1, 2, 3], "coarse_labels": [0, 0, 1, 1], "filenames": FINE}
        files[part] = pickle.dumps(rows)
        monkeypatch.setattr(CIFAR100, f"{part}_list", [[part, md5(files[part])]])
    monkeypatch.setitem(CIFAR100.meta, "md5", md5(files["meta"]))
    return {f"cifar-100-python/{name}": data for name, data in files.items()}


@pytest.fixture
def cifar_archive(monkeypatch, cifar_pickles):
    return trust(monkeypatch, cifar, {"cifar-100-python.tar.gz": tar_gz(cifar_pickles)})


def test_cifar_is_downloaded_once_with_progress(mirror, cifar_archive, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOG_LINES", 0)
    mirror.files = cifar_archive
    assert content(stream_of("cifar100", image_size=32)) == CIFAR_CONTENT
    assert stream_of("cifar100", class_column="fine_label").images.class_names == tuple(sorted(FINE))
    assert mirror.asked == ["cifar-100-python.tar.gz"]
    assert "cifar-100-python.tar.gz: 100%" in capsys.readouterr().err


def test_cifar_from_a_folder(tmp_path, cifar_archive, cifar_pickles):
    packed, unpacked = write(tmp_path / "packed", cifar_archive), write(tmp_path / "unpacked", cifar_pickles)
    for source in (packed, packed / "cifar-100-python.tar.gz", unpacked, unpacked / "cifar-100-python"):
        assert content(stream_of(source, image_size=32)) == CIFAR_CONTENT


@pytest.mark.parametrize("packed", [False, True])
def test_a_file_with_an_unknown_checksum_is_not_unpickled(tmp_path, cifar_archive, cifar_pickles, monkeypatch, packed):
    files = cifar_pickles | {"cifar-100-python/meta": pickle.dumps({"fine_label_names": COARSE})}
    write(tmp_path, {"cifar-100-python.tar.gz": tar_gz(files)} if packed else files)
    unpickled, original = [], pickle.load
    monkeypatch.setattr(
        pickle, "load", lambda file, **options: unpickled.append(file.name) or original(file, **options)
    )
    with pytest.raises(BadInput, match="original file"):
        stream_of(tmp_path)
    assert not [name for name in unpickled if name.endswith("meta")]


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_download_that_is_cut_goes_on_by_itself(mirror, cifar_archive, has_ranges):
    mirror.files, mirror.faults, mirror.has_ranges = cifar_archive, ["busy", "cut", "cut"], has_ranges
    assert content(stream_of("cifar100", image_size=32)) == CIFAR_CONTENT
    size = len(*cifar_archive.values())
    assert [round(start / size, 2) for start in mirror.starts] == ([0, 0, 0.5, 0.75] if has_ranges else [0] * 4)


def test_a_download_that_is_given_up_goes_on_with_the_next_command(mirror, cifar_archive):
    mirror.files, mirror.faults = cifar_archive, ["cut", "busy", "busy"]
    with pytest.raises(BadInput, match="could not be downloaded: Service Unavailable"):
        stream_of("cifar100")
    assert content(stream_of("cifar100", image_size=32)) == CIFAR_CONTENT
    assert mirror.starts[-1] == len(*cifar_archive.values()) // 2 - 1


def test_a_wrong_download_leaves_nothing_and_can_be_repeated(mirror, cifar_archive):
    mirror.files = dict.fromkeys(cifar_archive, b"<html>Sign in</html>")
    with pytest.raises(BadInput, match="has the MD5"):
        stream_of("cifar100")
    assert not list(cache_folder().rglob("*.tar.gz*"))
    mirror.files = cifar_archive
    assert len(stream_of("cifar100").images.ids) == 8


def test_a_download_interrupted_at_its_end_is_not_taken_for_checked(mirror, cifar_archive, monkeypatch):
    def interrupt(path):
        raise KeyboardInterrupt

    mirror.files = cifar_archive
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(download, "_md5", interrupt)
        stream_of("cifar100")
    assert not list(cache_folder().rglob("*.tar.gz"))
    assert content(stream_of("cifar100", image_size=32)) == CIFAR_CONTENT


def test_a_download_that_would_not_fit_is_not_started(mirror, cifar_archive, monkeypatch):
    mirror.files = cifar_archive
    monkeypatch.setattr(download.shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(BadInput, match=r"The download needs .* DAIL_CACHE"):
        stream_of("cifar100")
    assert not mirror.asked


def test_without_a_network_the_error_says_which_file_to_put_where(cifar_archive):
    folder = cache_folder() / "downloads/cifar100"
    with pytest.raises(BadInput) as error:
        stream_of("cifar100")
    assert f"put these files into {folder}:\n  cifar-100-python.tar.gz  from https://www.cs.toronto" in str(error.value)
    write(folder, cifar_archive)
    assert content(stream_of("cifar100", image_size=32)) == CIFAR_CONTENT


def digit_images(domain, part):
    images = np.stack([noise((domain, part, digit)) for digit in range(10)])
    return images[..., :1].repeat(3, axis=3) if domain == "mnist" else images


def mat(domain, part):
    return saved(scipy.io.savemat, {"X": digit_images(domain, part).transpose(1, 2, 3, 0), "y": [[10], *np.c_[1:10]]})


@pytest.fixture
def digit_files(monkeypatch):
    def tensors(domain, part):
        pair = torch.from_numpy(digit_images(domain, part)), torch.arange(10)
        return saved(lambda file, value: torch.save(value, file), pair)

    files = {}
    for part, prefix in (("train", "train"), ("test", "t10k")):
        grey = digit_images("mnist", part)[..., 0].tobytes()
        files |= {
            f"{prefix}-images-idx3-ubyte.gz": gzip.compress(struct.pack(">4i", 2051, 10, 8, 8) + grey),
            f"{prefix}-labels-idx1-ubyte.gz": gzip.compress(struct.pack(">2i", 2049, 10) + bytes(range(10))),
            f"{part}_32x32.mat": mat("svhn", part),
            f"mnist_m_{part}.pt.tar.gz": tar_gz({f"mnist_m_{part}.pt": tensors("mnist_m", part)}),
            f"synth_{part}.pt.gz": gzip.compress(tensors("synth", part)),
        }
    return trust(monkeypatch, idigits, files)


DIGIT_CONTENT = sorted(
    (str(digit), domain, part, image.tobytes())
    for domain in ("mnist", "mnist_m", "svhn", "synth")
    for part in ("train", "test")
    for digit, image in enumerate(digit_images(domain, part))
)


def test_idigits_downloads_only_what_is_missing(mirror, digit_files):
    mirror.files = digit_files
    write(cache_folder() / "downloads/idigits", {"train_32x32.mat": digit_files["train_32x32.mat"]})
    assert content(stream_of("idigits")) == DIGIT_CONTENT
    assert sorted(mirror.asked) == sorted(set(digit_files) - {"train_32x32.mat"})


def test_idigits_from_a_folder_of_the_first_releases(tmp_path, digit_files):
    files = {f"MNIST/raw/{name[:-3]}": gzip.decompress(data) for name, data in digit_files.items() if "idx" in name}
    for part in ("train", "test"):
        files |= {f"{part}_32x32.mat": digit_files[f"{part}_32x32.mat"], f"synth_{part}_32x32.mat": mat("synth", part)}
        files[f"m/mnist_m_{part}_labels.txt"] = "".join(f"{digit}.png {digit}\n" for digit in range(10)).encode()
        files |= {f"m/mnist_m_{part}/{n}.png": encoded(image) for n, image in enumerate(digit_images("mnist_m", part))}
    assert content(stream_of(write(tmp_path, files))) == DIGIT_CONTENT
    (tmp_path / "synth_test_32x32.mat").write_bytes(b"cut short")
    with pytest.raises(BadInput, match=r"synth_test_32x32\.mat is damaged"):
        stream_of(tmp_path)


def test_mnist_alone_is_downloaded(mirror, digit_files, monkeypatch):
    mirror.files = trust(monkeypatch, mnist, digit_files)
    wanted = [(digit, "all", *rest) for digit, domain, *rest in DIGIT_CONTENT if domain == "mnist"]
    assert content(stream_of("classic_mnist")) == wanted
    assert len(mirror.asked) == 4


def test_another_set_under_mnists_names_is_read(tmp_path, digit_files, monkeypatch):
    monkeypatch.setattr(idigits, "DOWNLOADS", mnist.DOWNLOADS)
    write(tmp_path, {name: data for name, data in digit_files.items() if "idx" in name})
    assert content(stream_of(tmp_path)) == [row for row in DIGIT_CONTENT if row[1] == "mnist"]


def test_tensors_with_an_unknown_checksum_are_not_loaded(tmp_path, digit_files):
    write(tmp_path, digit_files | {"synth_train.pt.gz": digit_files["synth_test.pt.gz"]})
    with pytest.raises(BadInput, match=r"synth_train\.pt\.gz is not the original file"):
        stream_of(tmp_path)


def test_the_real_mnist_files(real_data):
    folder = real_data / "formats/mnist"
    known = {file.name: file for file in idigits.DOWNLOADS}
    images, labels, _ = (download.verified(path, known[path.name]) for path in sorted(folder.iterdir()))
    pixels, digits = mnist.read_idx(images, labels)
    assert (pixels.shape, digits[:5].tolist()) == ((10_000, 28, 28), [7, 2, 1, 0, 4])
    with pytest.raises(BadInput, match=r"into .*formats/mnist:\n  train-images-idx3-ubyte\.gz  from"):
        stream_of(folder)


def test_the_real_mnist_m_layout(real_data):
    images = stream_of(real_data / "formats/mnist_m").images
    assert (images.domain_names, len(images.ids), images.is_test.sum()) == (("mnist_m",), 100, 50)
    assert images.labels[:3].tolist() == [5, 0, 4]


def test_domainnet_is_read_from_its_downloaded_zip_files(mirror, monkeypatch):
    wanted = []
    for domain in ("clipart", "infograph", "painting", "quickdraw", "real", "sketch"):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for part in ("train", "test"):
                lines = []
                for label, name in enumerate(["axe", "t-shirt", "The_Eiffel_Tower", "zebra"]):
                    if (domain, part, name) != ("painting", "train", "t-shirt"):
                        path = f"{domain}/{name}/{part}.jpg"
                        archive.writestr(path, encoded(noise(path)))
                        lines.append(f"{path} {label}\n")
                        wanted += [(name, domain, part, noise(path).tobytes())] * (label < 3)
                mirror.files[f"{domain}_{part}.txt"] = "".join(lines).encode()
        mirror.files[f"{domain}.zip"] = buffer.getvalue()
    trust(monkeypatch, domainnet, mirror.files)
    stream = stream_of("idomainnet", max_classes=3)
    assert content(stream) == sorted(wanted)
    assert sorted(len(session.pairs) for session in stream.sessions) == [2, 3, 3, 3, 3, 3]


def test_idomainnet_prefers_classes_that_every_domain_fills():
    sizes = {"a": (50, 49), "b": (50, 50), "c": (80, 0), "d": (60, 50), "e": (50, 50)}
    entries = [
        Entry("", name, d) for name in sizes for d, size in zip("xy", sizes[name], strict=True) for _ in range(size)
    ]

    def kept(count):
        return {entry.class_name for entry in settle(Listing(entries, []), DataSettings(max_classes=count)).entries}

    assert (kept(2), kept(4)) == (set("bd"), set("abde"))


def test_the_real_domainnet_lists(real_data, tmp_path):
    files = {path.stem: gzip.decompress(path.read_bytes()) for path in (real_data / "formats/domainnet").iterdir()}
    assert len(files) == 10
    assert {(name, md5(data)) for name, data in files.items()} < {(d.name, d.md5) for d in domainnet.DOWNLOADS}
    write(tmp_path, files)
    entries = read_lists([tmp_path / "painting_train.txt", tmp_path / "painting_test.txt"]).entries
    assert Counter((e.domain, e.part) for e in entries) == {("painting", "train"): 50_416, ("painting", "test"): 21_850}
    train, test = ({entry.class_name for entry in entries if entry.part == part} for part in ("train", "test"))
    assert (len(train | test), test - train, train - test) == (345, {"t-shirt"}, {"syringe"})
