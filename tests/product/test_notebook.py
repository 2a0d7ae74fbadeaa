import os
from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples/tour.ipynb"


@pytest.mark.slow
def test_the_tour_runs_and_shows_each_engine(tmp_path, free_port):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    private = dict.fromkeys(("TMPDIR", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR"), str(tmp_path))
    env = os.environ | private | {"TOUR_PORT": str(free_port())}
    NotebookClient(notebook, timeout=120, startup_timeout=120).execute(env=env, cwd=tmp_path)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    shown = [output.data for output in outputs if "data" in output]
    reports = [data for data in shown if "ordeal-report" in data.get("text/html", "")]
    assert len(reports) == 4
    assert all(len(data["text/plain"]) < 300 for data in reports)
    assert shown[-1]["text/plain"] == "('failed', 'divergent', 'false_confidence')"
