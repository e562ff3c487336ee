import pytest
from desks import Desk


@pytest.fixture
def desk(project, monkeypatch):
    """`project`, with runs that are replayed and that keep what each side would have loaded."""
    return Desk(project.root, monkeypatch)
