"""Real dbt, in a process of its own."""

import os
import subprocess
import sys

# A short run needs no garbage collection, which takes a tenth of its time.
COMMAND = [sys.executable, "-c", "import gc; gc.disable(); from dbt.cli.main import cli; gc.freeze(); cli()"]


def dbt(project, *arguments, check=True, **environment):
    """With the profile in the project's folder."""
    command = [*COMMAND, *arguments, "--profiles-dir", "."]
    done = subprocess.run(
        command, cwd=project, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0 or not check, done.stdout + done.stderr
