import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """No test reads or writes the user's own store or signatures."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("VTRACE_DB", str(home / "vtrace.db"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))


@pytest.fixture(autouse=True)
def nameless_machine(monkeypatch):
    """The names of the machine that runs the tests are masked too, and could be any word."""
    monkeypatch.setattr("platform.node", lambda: "localhost")
    monkeypatch.setattr("getpass.getuser", lambda: "root")
