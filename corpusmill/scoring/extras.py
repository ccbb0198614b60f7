"""Large libraries that are installed only where they are used."""

from importlib.util import find_spec

from corpusmill.errors import BuildError


def require(key: str, extra: str, *modules: str) -> None:
    if missing := [module for module in modules if not find_spec(module)]:
        raise BuildError(
            f'{key} needs {" and ".join(missing)}. In a clone of corpusmill, run: pip install ".[{extra}]"'
        )
