"""Print the lowest version of each dependency that pyproject.toml allows."""

import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
extras = project["optional-dependencies"]
del extras["tune"]  # gigabytes, for tests that are among the slow ones
for requirements in project["dependencies"], *extras.values():
    for requirement in requirements:
        print(requirement.replace(">=", "=="))
