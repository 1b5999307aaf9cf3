"""DomainNet, cleaned (Peng et al., 2019): a zip file and two lists for each domain. The zip files stay packed."""

from collections.abc import Sequence
from pathlib import Path

from dail_core.data.benchmarks.download import Download
from dail_core.data.listing import Listing
from dail_core.data.lists import read_lists
from dail_core.settings.data import DataSettings

_HOST = "http://csr.bu.edu/ftp/visda/2019/multi-source"

DOWNLOADS = [
    Download(f"{_HOST}/{path}", md5)
    for path, md5 in {
        "domainnet/txt/clipart_train.txt": "b4349693a7f9c05c53955725c47ed6cb",
        "domainnet/txt/clipart_test.txt": "f5ddbcfd657a3acf9d0f7da10db22565",
        "domainnet/txt/infograph_train.txt": "379b50054f4ac2018dca4f89421b92d9",
        "domainnet/txt/infograph_test.txt": "779626b50869edffe8ea6941c3755c71",
        "domainnet/txt/painting_train.txt": "7db0e7ca73ad9982f6e1f7f3ef372c0a",
        "domainnet/txt/painting_test.txt": "232b35dc53f26d414686ae579e38d9b5",
        "domainnet/txt/quickdraw_train.txt": "b732ced3939ac8efdd8c0a889dca56cc",
        "domainnet/txt/quickdraw_test.txt": "c1a828fdfe216fb109f1c0083a252c6f",
        "domainnet/txt/real_train.txt": "8ebf02c2075fadd564705f0dc7cd6291",
        "domainnet/txt/real_test.txt": "6098816791c3ebed543c71ffa11b9054",
        "domainnet/txt/sketch_train.txt": "1233bd18aa9a8a200bf4cecf1c34ef3e",
        "domainnet/txt/sketch_test.txt": "d8a222e4672cfd585298aa14d02ea441",
        "groundtruth/clipart.zip": "cd0d8f2d77a4e181449b78ed62bccf1e",
        "infograph.zip": "720380b86f9e6ab4805bb38b6bd135f8",
        "groundtruth/painting.zip": "1ae32cdb4f98fe7ab5eb0a351768abfd",
        "quickdraw.zip": "bdc1b6f09f277da1a263389efe0c7a66",
        "real.zip": "dcc47055e8935767784b7162e7c7cca6",
        "sketch.zip": "658d8009644040ff7ce30bb2e820850f",
    }.items()
]


def read(files: Sequence[Path], settings: DataSettings) -> Listing:
    """Reads the downloads. A user's own folder of DomainNet is a folder of lists like any other."""
    return read_lists(sorted(path for path in files if path.suffix == ".txt"))
