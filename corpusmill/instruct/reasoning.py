"""A turn's reasoning is its `reasoning_content`. Many files and some trainers have it in the text, between tags."""

import re

from corpusmill.instruct.formats import Message

_TAGS = "think|thinking|thought|reasoning|seed:think"
_OPENING = re.compile(rf"\s*(?:<(?:{_TAGS}|\|begin_of_thought\|)>|\[THINK\]|◁think▷)", re.IGNORECASE)
_CLOSING = re.compile(rf"<(?:/(?:{_TAGS})|\|end_of_thought\|)>|\[/THINK\]|◁/think▷", re.IGNORECASE)
_CLOSING_ALONE = re.compile(r"(?<![^\n.!?。！？])</think>")  # where the opening tag was part of the prompt
_SOLUTION = re.compile(r"\s*<\|begin_of_solution\|>(.*)<\|end_of_solution\|>\s*", re.DOTALL)


def split_reasoning(turn: Message) -> None:
    """Moves reasoning out of an answer's text, in place."""
    text = turn["content"]
    if opening := _OPENING.match(text):
        closing = _CLOSING.search(text)
        # With other tags after it, such as <answer>, the markup is a format that the prompt asked for.
        if closing and re.match(r"\s*<(?:answer|output|reflection)>", text[closing.end() :]):
            return
    else:
        closing = _CLOSING_ALONE.search(text) if "</think>" in text and "<think>" not in text else None
    if not closing:
        return
    thought, answer = text[opening.end() if opening else 0 : closing.start()].strip(), text[closing.end() :]
    turn["content"] = (solution[1] if (solution := _SOLUTION.fullmatch(answer)) else answer).strip()
    if thought and thought not in (known := str(turn.get("reasoning_content", ""))):
        turn["reasoning_content"] = f"{known}\n\n{thought}".lstrip()


def is_unclosed(answer: str) -> bool:
    before, tag, after = answer.rpartition("\n<think>")
    if tag and not before.count("```") % 2:
        return not _CLOSING.search(after)
    return bool(_OPENING.match(answer)) and not _CLOSING.search(answer)


def with_inline_reasoning(turn: Message) -> Message:
    if not (thought := turn.get("reasoning_content")):
        return turn
    rest = {key: value for key, value in turn.items() if key not in ("reasoning_content", "thinking")}
    return rest | {"content": f"<think>\n{thought}\n</think>\n\n{turn['content']}"}
