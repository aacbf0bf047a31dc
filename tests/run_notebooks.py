"""`make notebooks`. Each takes up to a few minutes, so `make test` does not collect this file."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import ROOT


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb"))[::-1], ids=lambda path: path.stem)
def test_it_runs_offline_and_draws(path, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "nothing-downloaded"))
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Clear the outputs before you commit."
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    nbformat.write(notebook, tmp_path / path.name)
    assert any(
        "image/png" in each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", ())
    )
