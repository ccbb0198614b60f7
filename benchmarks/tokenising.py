"""The speed of tokenising. Run it with the Python of an environment that has `transformers` to see what that costs."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import DATA, cpu_seconds
from corpusmill.core.engine import use_one_thread_per_process

TOKENIZERS = "gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"


def main(folder: Path) -> None:
    import polars as pl  # only now that it is held to one thread
    import tokenizers

    from corpusmill.config.references import file_references
    from corpusmill.config.tokenizer import Tokenizer
    from corpusmill.pipeline.paths import Workspace
    from corpusmill.pipeline.pinning import pin
    from corpusmill.prepare.tokens.codecs import TokenizerChoice, load_codec
    from corpusmill.prepare.tokens.huggingface import HuggingFaceTokenizer

    def rate(encode, texts: pl.Series) -> str:
        """In one pass, so that each text is new to the tokenizer's cache."""
        encode("Loads the tokenizer.")
        seconds = cpu_seconds(partial(list, map(encode, texts.to_list())), repeats=1)
        return f"{texts.str.len_bytes().sum() / 1e6 / seconds:.1f} MB/s"

    files = {"English": ("webtext/dclm-pool.jsonl.gz", 1000), "Chinese": ("wikipedia/zhwiki-passages.jsonl.gz", 2000)}
    samples = {language: pl.read_ndjson(DATA / name, n_rows=rows)["text"] for language, (name, rows) in files.items()}
    for name in TOKENIZERS:
        settings = Tokenizer(name=name)
        [reference] = file_references(settings, "tokenizer")
        choice = TokenizerChoice.of(settings, pin(Workspace(folder, folder), *reference).files)
        [path] = (file.path for file in choice.files if file.name == "tokenizer.json")
        library = HuggingFaceTokenizer(tokenizers.Tokenizer.from_file(str(path)), special_as_text=True)
        for language, texts in samples.items():
            ours, theirs = rate(load_codec(choice).encode, texts), rate(library.encode, texts)
            size = texts.str.len_bytes().sum() / 1e6
            print(f"{name}, {size:.1f} MB of {language}: ours {ours}, tokenizers {tokenizers.__version__} {theirs}")


if __name__ == "__main__":
    use_one_thread_per_process()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
