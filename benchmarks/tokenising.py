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
    from corpusmill.prepare.tokens.codecs import TokenizerChoice
    from corpusmill.prepare.tokens.documents import tokenize
    from corpusmill.prepare.tokens.huggingface import HuggingFaceTokenizer

    def rate(encode, texts: pl.Series) -> str:
        """On the last quarter of the texts, with the caches as the others leave them."""
        earlier, last = texts.head(len(texts) * 3 // 4), texts.tail(len(texts) // 4)
        encode(earlier)
        return f"{last.str.len_bytes().sum() / 1e6 / cpu_seconds(partial(encode, last), repeats=1):.1f} MB/s"

    def by_us(choice: TokenizerChoice, texts: pl.Series) -> None:
        tokenize(texts.to_frame(), choice)

    def by_library(library: HuggingFaceTokenizer, texts: pl.Series) -> None:
        for text in texts:
            library.encode(text)

    files = {"English": "webtext/dclm-pool.jsonl.gz", "Chinese": "wikipedia/zhwiki-passages.jsonl.gz"}
    samples = {language: pl.read_ndjson(DATA / name)["text"] for language, name in files.items()}
    for name in TOKENIZERS:
        settings = Tokenizer(name=name)
        [reference] = file_references(settings, "tokenizer")
        choice = TokenizerChoice.of(settings, pin(Workspace(folder, folder), *reference).files)
        [path] = (file.path for file in choice.files if file.name == "tokenizer.json")
        library = HuggingFaceTokenizer(tokenizers.Tokenizer.from_file(str(path)), special_as_text=True)
        for language, texts in samples.items():
            ours, theirs = rate(partial(by_us, choice), texts), rate(partial(by_library, library), texts)
            size = texts.str.len_bytes().sum() / 1e6
            print(f"{name}, {size:.1f} MB of {language}: ours {ours}, tokenizers {tokenizers.__version__} {theirs}")


if __name__ == "__main__":
    use_one_thread_per_process()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
