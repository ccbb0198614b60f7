"""`corpusmill verify`"""

from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from corpusmill.config.load import load_config
from corpusmill.config.model import Config
from corpusmill.config.pack import Pack
from corpusmill.config.references import portable
from corpusmill.contamination.items import benchmarks_of
from corpusmill.contamination.scan import store_index
from corpusmill.core import fingerprint
from corpusmill.core.engine import LocalEngine
from corpusmill.core.errors import BuildError
from corpusmill.core.files import identity, md5_of, write_bytes
from corpusmill.core.shards import Shard
from corpusmill.core.shuffle import Shuffle
from corpusmill.core.tables.contract import Table, all_tables
from corpusmill.core.tables.conversations import SET_LEDGER
from corpusmill.core.tables.records import CATALOG
from corpusmill.core.tables.tokens import PLACES
from corpusmill.core.tables.verdicts import LEDGER
from corpusmill.dataset.packed_audit import audit_dataset
from corpusmill.dataset.packing.format import choose_format
from corpusmill.pipeline.graph import Node, read_graph
from corpusmill.pipeline.manifest import Manifest, read_manifest
from corpusmill.pipeline.paths import Workspace
from corpusmill.pipeline.plan import Plan
from corpusmill.pipeline.planning import make_plan, pinned_plugin
from corpusmill.pipeline.repair import damaged_locks, discard
from corpusmill.pipeline.restoring import RecordedBuild, restore, run_dvc
from corpusmill.pipeline.stage import Stage
from corpusmill.pipeline.store import Store
from corpusmill.pipeline.user_files import DamagedManifestError, promised_files, refuse_foreign_files
from corpusmill.pipeline.validation import checked
from corpusmill.plugins import BUILT_IN
from corpusmill.prepare.tokens.codecs import TokenizerChoice
from corpusmill.review.display import counted


def configure(parser: ArgumentParser) -> None:
    parser.epilog = (
        "Hashes every stored file, restores what is damaged or missing, and checks every table's contract.\n"
        "Then decodes the dataset's own files, and looks in them for benchmark items and duplicates."
    )


def run(arguments: Namespace) -> None:
    workspace = Workspace.find()
    config = load_config(workspace.params)
    graph = read_graph(workspace, config)
    if not (workspace.lock.exists() or workspace.data.exists()):
        raise BuildError("The workspace holds no build to verify. Run `dvc repro`.")
    refuse_foreign_files(workspace, stages := [name for name in graph if name != "preflight"])
    locks = list(damaged_locks(workspace))
    for path in locks:
        print(f"{path} is damaged.")
        path.unlink()
    recorded = RecordedBuild.read(workspace, graph)
    is_intact = _restore(recorded, Store.of(workspace, config.engine.store), stages)
    if not is_intact or not workspace.lock.exists():
        _rebuild(recorded, {name: make_plan(workspace, graph[name], config) for name in stages})
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    with closing(LocalEngine(config.engine.workers)) as engine, TemporaryDirectory(dir=workspace.scratch) as folder:
        _check_contracts(workspace, config, graph, engine)
        if config.sources:
            # An empty store ensures that no cached result of the build is reused.
            plan = make_plan(workspace, graph["audit"], config)
            stage = Stage(workspace, plan, config, engine, Store(Path(folder)))
            _audit_dataset(stage, Shuffle(engine, Path(folder)))


def _restore(recorded: RecordedBuild, store: Store, stages: list[str]) -> bool:
    """Hash every file, and copy back those that are lost. False if one is neither in the store nor in DVC's cache."""
    workspace, md5s = recorded.workspace, recorded.files()
    manifests = [*map(workspace.manifest, stages), workspace.dataset_manifest]
    is_intact = True
    for path in filter(md5s.__contains__, manifests):
        is_intact &= _restore_manifest(workspace, store, path, md5s)
    expected = {path: path.name for path in store.objects()}
    for manifest in filter(Path.exists, manifests):
        for name, digest in promised_files(workspace, manifest).items():
            is_in_store_alone = (
                store.is_shared and name == f"{digest}.parquet" and not (manifest.parent / name).exists()
            )
            expected[store.object(digest) if is_in_store_alone else manifest.parent / name] = digest
    by_identity = {identity(path): path for path in expected if path.exists()}
    bad = {key for key, path in by_identity.items() if fingerprint.of_file(path) != expected[path]}
    lost = {
        path: "damaged" if path.exists() else "missing"
        for path in expected
        if not path.exists() or identity(path) in bad
    }
    for path, fault in lost.items():
        print(f"{path} is {fault}.")
    discard(workspace, store, [path for path in lost if path.exists()])

    for path, md5 in md5s.items():
        cached = workspace.cached(md5)
        if cached.exists() and identity(cached) not in by_identity and md5_of(cached) != md5:
            print(f"The copy of {path} in DVC's cache is damaged.")
            cached.unlink()
            is_intact &= restore(path, cached, md5) or path in lost
        elif path in lost and restore(cached, path, md5):
            print(f"{path} is restored from DVC's cache.")
    needed = {item for path in filter(Path.exists, manifests) for item in promised_files(workspace, path).values()}
    # The next `preflight` refills the store from the outputs.
    available = {digest for path, digest in expected.items() if path.exists()}
    is_intact &= needed <= available and all(path.exists() for path in lost if path.is_relative_to(workspace.data))
    if is_intact:
        print(f"{len(by_identity):,} files match their hashes." if not lost else "The recorded build is whole.")
    return is_intact


def _restore_manifest(workspace: Workspace, store: Store, path: Path, md5s: dict[Path, str]) -> bool:
    md5 = md5s[path]
    if path.exists() and (found := md5_of(path)) != md5:
        if workspace.cached(found).exists():
            raise BuildError(f"{path.parent} is of another build than dvc.lock records. Run `dvc checkout` first.")
        print(f"{path} is damaged.")
        listed = set()
        with suppress(DamagedManifestError):  # after a stage ran outside DVC, no other manifest lists its files
            listed = {path.parent / name for name in promised_files(workspace, path)}
        unrecorded = [file for file in path.parent.rglob("*") if file in listed and file not in md5s]
        discard(workspace, store, [path, *unrecorded])
        if (keys := path.with_name("keys.json")) in md5s:
            restore(workspace.cached(md5s[keys]), keys, md5s[keys])
    return path.exists() or restore(workspace.cached(md5), path, md5)


def _rebuild(recorded: RecordedBuild, plans: dict[str, Plan]) -> None:
    workspace = recorded.workspace
    was_built = workspace.dataset.exists() or "pack" in recorded.stages  # else the first build was interrupted
    if was_built and (changed := sorted(set(recorded.changes(plans)))):
        raise BuildError(
            f"What is lost cannot be built again: raw data, parameters or code have changed since ({changed[0]} "
            "differs). Put them back or run `dvc pull`; or run `dvc repro` to make a new dataset."
        )
    print("Building again what is lost.", flush=True)
    dataset, lock = (
        path.read_bytes() if path.exists() else b"" for path in (workspace.dataset_manifest, workspace.lock)
    )
    if not run_dvc(workspace, "repro"):
        raise BuildError("The repair failed, for the reason above.")
    if dataset and workspace.dataset_manifest.read_bytes() != dataset:
        if lock:
            write_bytes(workspace.lock, lock)
            run_dvc(workspace, "checkout", "--force", "--allow-missing")
        raise BuildError("Building again gave other bytes than the recorded dataset. `dvc repro` accepts the new one.")


def _check_contracts(workspace: Workspace, config: Config, graph: dict[str, Node], engine: LocalEngine) -> None:
    of_documents, count = all_tables(), 0
    for stage in (stage for stage in graph if workspace.manifest(stage).exists()):
        tables = Manifest.read(workspace.manifest(stage)).tables.values()
        # An instruction set's ledger has the same table name as the corpus's, but different columns.
        declared = of_documents | {(ledger := SET_LEDGER if stage.startswith("instruct@") else LEDGER).name: ledger}
        # A user's own stage may have tables of its own.
        checks = [
            partial(_check_shard, shard, declared[table.table], stage)
            for table in tables
            for shard in (dict.fromkeys(table) if table.table in declared else [])
        ]
        try:
            count += len(engine.run(stage, checks))
        except BuildError:
            if _is_of_this_version(workspace, config, graph[stage]):
                raise
            print(f"Another version built stage {stage}, under other contracts. `dvc repro` builds it again.")
    print(f"{count:,} shards keep their contracts.")


def _check_shard(shard: Shard, table: Table, stage: str) -> None:
    checked(table, shard.read(), f"Stage {stage}, shard {shard.digest}")


def _is_of_this_version(workspace: Workspace, config: Config, node: Node) -> bool:
    return bool(read_manifest(workspace.plan(node.name))["code"] == make_plan(workspace, node, config).code)


def _audit_dataset(stage: Stage, shuffle: Shuffle) -> None:
    workspace, config = stage.workspace, stage.config
    manifest = read_manifest(workspace.dataset_manifest)
    if any(manifest["parameters"][key] != values for key, values in stage.plan.as_json()["parameters"].items()):
        raise BuildError("params.yaml has changed since the dataset was built. Run `dvc repro` first.")
    index = store_index(stage, benchmarks_of(config.evals, stage.files), config.overlap, config.redact)
    tokenizer = TokenizerChoice.of(config.tokenizer, stage.files(config.tokenizer.name))
    places, catalog = Manifest.read(workspace.manifest("pack")).tables[PLACES.name], stage.input("clean", CATALOG)
    built = Pack(**manifest["parameters"]["pack"])
    if built.format not in BUILT_IN["formats"]:  # the manifest lacks the full path of a plugin's file
        if portable(config.pack) != manifest["parameters"]["pack"]:
            raise BuildError("`pack` has changed since the dataset was built. Run `dvc repro` first.")
        built = config.pack
    plugin = choose_format(built, pinned_plugin(workspace, "pack", built))
    counts = audit_dataset(workspace.dataset, manifest, plugin, places, catalog, tokenizer, index, shuffle)
    print(
        f"The dataset decodes to {counts['documents']:,} documents, {counts['held']:,} of them for validation: "
        f"{counts['collisions']:,} hold an item of {counted(len(index.names), 'evaluation set')}; "
        f"{counts['duplicates']:,} are copies."
    )
