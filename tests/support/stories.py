"""The example under another dbt adapter."""

import yaml

from contract_court.orchestration.example import copy_example, example_dir

STORIES = sorted(path.name for path in (example_dir() / "migrations").glob("*.sql"))


def example_for(folder, **output):
    """An unbuilt copy of the example whose profile has this output."""
    project = copy_example(folder)
    profile = {"target": "dev", "outputs": {"dev": {"schema": "analytics", "threads": 1, **output}}}
    (project / "profiles.yml").write_text(yaml.safe_dump({"subscription_business": profile}))
    return project
