"""Carrying out a plan's steps as a person would."""

import os
import subprocess
import sys
from pathlib import Path


def shell(command, cwd, **environment):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-c", command],
        cwd=cwd,
        env={**os.environ, "PATH": path, **environment},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def step_of(steps, kind):
    return next(step for step in steps if step.kind == kind)


def done_kinds(steps):
    return [step.kind for step in steps if step.done]


def models_in(root):
    return {path.stem: path.read_text().strip() for path in sorted(root.glob("models/*.sql"))}
