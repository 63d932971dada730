import pytest


@pytest.fixture(autouse=True)
def nameless_machine(monkeypatch):
    """The names of the machine that runs the tests are masked too, and could be any word."""
    monkeypatch.setattr("platform.node", lambda: "localhost")
    monkeypatch.setattr("getpass.getuser", lambda: "root")
