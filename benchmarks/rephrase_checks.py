"""How often the checks on a rephrased text notice one changed number, and whether they harm a text with no wrapper."""

import gzip
import json
import random
import re
from itertools import islice

from benchmarks.harness import DATA
from corpusmill.llm.synthesis.numbers import compare_numbers
from corpusmill.llm.synthesis.over_documents import parts_of
from corpusmill.llm.synthesis.wrappers import unwrapped

if __name__ == "__main__":
    chance = random.Random(0)
    for name in ("webtext/dclm-pool-more", "webtext/hplt-zh", "wikipedia/zhwiki-passages"):
        with gzip.open(DATA / f"{name}.jsonl.gz") as lines:
            texts = [parts_of(json.loads(line)["text"], 4000, 1)[0].strip() for line in islice(lines, 1000)]
        noticed = []
        for text in texts:
            if numbers := list(re.finditer(r"\d+", text)):
                one = chance.choice(numbers)
                changed = f"{text[: one.start()]}{int(one[0]) + chance.randrange(1, 9)}{text[one.end() :]}"
                noticed.append(compare_numbers(text, changed) != (0, 0))
        harmed = sum(unwrapped(text) != text for text in texts)
        print(f"{name}: {sum(noticed)} of {len(noticed)} changes noticed; {harmed} of {len(texts)} texts lost a line")
