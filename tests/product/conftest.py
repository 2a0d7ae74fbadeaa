import subprocess

import pytest


@pytest.fixture
def git():
    """A function that runs Git in a folder, whatever the developer's own settings are."""
    settings = "user.name=test", "user.email=test@example.test", "commit.gpgsign=false"

    def run(folder, *arguments):
        options = [word for setting in settings for word in ("-c", setting)]
        subprocess.run(["git", *options, *arguments], cwd=folder, check=True, capture_output=True)

    return run
