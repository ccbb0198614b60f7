"""datatrove's FineWeb filters on a JSON list of texts. It runs in the peers' environment.

Prints, as JSON, why each text is dropped and the CPU seconds of the four filters, which stop at a text's first fault.
Usage: datatrove_rules.py TEXTS LANGUAGE_MODEL
"""

import json
import sys
import time
from pathlib import Path

import fasttext
from datatrove.data import Document
from datatrove.pipeline import filters

if __name__ == "__main__":
    texts = json.loads(Path(sys.argv[1]).read_bytes())
    language = filters.LanguageFilter(["en"])
    language.model._model = fasttext.load_model(sys.argv[2])
    steps = [
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(filter_no_terminal_punct=False),
        filters.FineWebQualityFilter(),
    ]
    steps[0].filter(Document("This loads spaCy before the clock starts.", "0"))
    reasons, seconds = [], 0.0
    for text in texts:
        document = Document(text, "0")
        reason = None if language.filter(document) else "language"
        started = time.process_time()
        for step in steps:
            if (result := step.filter(document)) is not True:
                reason = reason or result[1]
                break
        seconds += time.process_time() - started
        reasons.append(reason)
    print(json.dumps({"reasons": reasons, "seconds": seconds}))
