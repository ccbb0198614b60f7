"""`python -m benchmarks.scripted_model`: a chat server on loopback that grades and rephrases as real ones do.

It prints its port. Replies take a varying time, and some come wrapped, cut off, with an invented number, or as a 429 or
a 503. `GET` returns what it has counted since the last `GET`.
"""

import asyncio
import random
import re
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import orjson
from xxhash import xxh3_64_intdigest

MEDIAN_SECONDS = 0.2
_TEACHES = re.compile(r"\b(?:because|example|study|research|process|energy|theory|cells|history|students)\b")


def completion(prompt: str, chance: random.Random) -> dict[str, Any]:
    document = prompt.partition("<document>\n")[2].partition("\n</document>")[0]
    if "<rubric>" in prompt:
        score = min(5, len(set(_TEACHES.findall(document))) + chance.choice((0, 0, 1)))
        text = orjson.dumps({"reason": "It explains a little.", "score": score}).decode()
    else:  # the same words and numbers, but no near duplicate
        text = document.replace(" the ", " this ").replace(" and ", " plus ").replace(" to ", " so as to ")
        text += " It began in 31,415." * (chance.random() < 0.02)
        if chance.random() < 0.3:
            text = f"Sure! Here's the rewritten article:\n\n{text}\n\nI hope this helps!"
    finish = "length" if chance.random() < 0.01 else "stop"
    return {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}],
        "usage": {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text) // 4},
    }


class Server:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self.answered: set[int] = set()
        self.times: list[float] = []
        self.in_flight, self.cpu_seconds = 0, 0.0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
                status, value = await self.answer(await reader.readexactly(int(length[1]))) if length else self.report()
                content = orjson.dumps(value)
                writer.write(b"HTTP/1.1 %d \r\nContent-Length: %d\r\n\r\n%b" % (status, len(content), content))
        writer.close()

    async def answer(self, body: bytes) -> tuple[int, object]:
        if random.random() < 0.002:
            self.counts["refused"] += 1
            return random.choice((429, 503)), {"error": {"message": "Try again."}}
        self.in_flight += 1
        self.counts["most_in_flight"] = max(self.counts["most_in_flight"], self.in_flight)
        await asyncio.sleep(MEDIAN_SECONDS * random.lognormvariate(0, 0.6))
        self.in_flight -= 1
        self.counts["repeated"] += (key := xxh3_64_intdigest(body)) in self.answered
        self.answered.add(key)
        self.times.append(time.monotonic())
        return 200, completion(orjson.loads(body)["messages"][-1]["content"], random.Random(key))

    def report(self) -> tuple[int, object]:
        seconds = self.times[-1] - self.times[0] if self.times else 0
        found = {**self.counts, "calls": len(self.times), "seconds": seconds, "ever": len(self.answered)}
        found["cpu_seconds"], self.cpu_seconds = time.process_time() - self.cpu_seconds, time.process_time()
        self.counts.clear()
        self.times.clear()
        return 200, found


async def main() -> None:
    server = await asyncio.start_server(Server().serve, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
