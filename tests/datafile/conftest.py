import pytest

from pinnc.datafile import read_columns


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "data.csv"

    def write_and_read(content, wanted=("x", "u"), span=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_columns(path, wanted, span, **options)

    return write_and_read
