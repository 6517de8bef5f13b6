"""The app: the teams' view of a project, as a Starlette shell over `Court`."""
