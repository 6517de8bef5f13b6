"""The user's own dbt, in a process of its own, building one model at a time on copies of its inputs."""
