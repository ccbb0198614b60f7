"""`python -m corpusmill.run STAGE`: the command of every stage in dvc.yaml."""

import gc
import os
import sys


def main(stage: str) -> None:
    # `python -m` searches the workspace first, where a project's random.py or yaml.py would replace a library.
    if sys.path[0] == os.getcwd():  # noqa: PTH109
        sys.path.append(sys.path.pop(0))
    gc.disable()  # imports make many objects and no garbage
    from corpusmill.pipeline.adopt import adopt

    if adopt(stage):
        return
    from corpusmill.core.engine import use_one_thread_per_process
    from corpusmill.core.errors import exit_on_error
    from corpusmill.pipeline.running import keep_freed_memory, run_stage

    use_one_thread_per_process()
    keep_freed_memory()
    with exit_on_error():
        run_stage(stage)
    gc.freeze()  # spares a full collection at exit


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]))
