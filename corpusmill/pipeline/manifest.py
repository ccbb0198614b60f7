"""What a stage published. Later stages depend on this file alone, so it holds nothing but content."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import orjson

from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.core.files import write_json
from corpusmill.core.shards import HashedFile, Shard, Shards
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.store import configured_store

FORMAT = 1

Metadata = TypeVar("Metadata", bound=Mapping[str, object])


def read_manifest(path: Path) -> dict[str, Any]:
    """The JSON of a stage's manifest, or of the dataset's."""
    try:
        return dict(orjson.loads(path.read_bytes()))
    except (FileNotFoundError, orjson.JSONDecodeError):
        raise BuildError(f"{path} is missing or damaged. Run `dvc repro` to build it, or `dvc pull`.") from None


def in_store(workspace: Workspace, name: str) -> Path:
    """The path of a shard that is not in its stage's folder, as happens with a shared store."""
    return configured_store(workspace).object(Path(name).stem)


@dataclass(frozen=True)
class Manifest:
    tables: dict[str, Shards]
    files: dict[str, HashedFile]
    metadata: Mapping[str, object]  # small results, such as a percentile's cutoff; stored as "facts"

    @classmethod
    def read(cls, path: Path) -> Self:
        def locate(name: str) -> Path:
            return beside if (beside := path.with_name(name)).exists() else in_store(Workspace.find(path), name)

        return cls.parse(read_manifest(path), locate)

    @classmethod
    def parse(cls, stored: dict[str, Any], locate: Callable[[str], Path]) -> Self:
        """`locate` finds a file of the stage's folder by its name."""
        if stored["format"] > FORMAT:
            raise BuildError(f"This build has format {stored['format']}, which needs a newer corpusmill.")
        tables = {
            table: Shards(table, [Shard(**part, path=locate(f"{part['digest']}.parquet")) for part in parts])
            for table, parts in stored["tables"].items()
        }
        files = {name: HashedFile(name, **file, path=locate(name)) for name, file in stored["files"].items()}
        return cls(tables, files, stored["facts"])

    def write(self, path: Path) -> None:
        tables = {
            table: [{"digest": shard.digest, "rows": shard.rows, "source": shard.source} for shard in shards]
            for table, shards in self.tables.items()
        }
        files = {name: {"digest": file.digest, "size": file.size} for name, file in self.files.items()}
        write_json(path, {"format": FORMAT, "tables": tables, "files": files, "facts": self.metadata})

    @property
    def digest(self) -> str:
        """Committed reports name manifests by this hash, so its keys must never change."""
        return fingerprint.of_value({"tables": self.tables, "files": self.files, "facts": self.metadata})

    def metadata_as(self, kind: type[Metadata]) -> Metadata:
        """The metadata, as the type in `core.metadata` that its stage published."""
        return cast(Metadata, self.metadata)

    def contents(self) -> dict[str, Shard | HashedFile]:
        """Everything that it lists, by its name in the stage's folder. A shard may be in a shared store instead."""
        return {f"{shard.digest}.parquet": shard for shards in self.tables.values() for shard in shards} | self.files
