import pytest

from thalweg._reading import ReadOptions, open_source


@pytest.fixture
def source_of(tmp_path):
    """Save text or bytes under a name, and open it with the given options."""

    def source_of(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_source(path, ReadOptions(**options))

    return source_of


@pytest.fixture
def read(source_of):
    return lambda *arguments, **options: source_of(*arguments, **options).read().to_pydict()
