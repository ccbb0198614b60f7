import pytest

from corpusmill.core.text.holes import HOLE, drop_holes


@pytest.mark.parametrize(
    ("text", "kept", "count"),
    [
        ("It rained. He sailed on @ and @. It cleared.", "It rained. It cleared.", 1),
        ("It rained. Dr. J. Smith paid 3.5 @ (c. 1900. Or so). It cleared.", "It rained. It cleared.", 1),
        ('He said "Go. Take @." She went.', "She went.", 1),
        ("Es regnete. Am 3. Mai kam @. Dann nicht.", "Es regnete. Dann nicht.", 1),
        ("下雨了。他说：“走吧。带上@。”天晴了！@也来了。", "下雨了。天晴了！", 2),
        ("बारिश हुई। वह @ गया। धूप निकली।", "बारिश हुई। धूप निकली।", 1),
        ("هل أمطرت؟ ذهب إلى @. ثم عاد.", "هل أمطرت؟ ثم عاد.", 1),
        ("One.\n\n@\n\n## On @\n\nTwo.", "One.\n\nTwo.", 2),
        ("Lists:\n\n- @\n- Lost @. Kept.\n- last @\n\nEnd.", "Lists:\n\n- Kept.\n\nEnd.", 3),
        ("| a |\n| --- |\n| @ |\n| 2 |", "| a |\n| --- |\n| 2 |", 1),
        ("| @ |\n| --- |\n| 2 |\n\nEnd.", "End.", 1),
        ("```\na\n\n\nb\n```\n\n```c\nx = 1;\n\ny = @;\n```\n\nEnd.", "```\na\n\n\nb\n```\n\nEnd.", 1),
        ("It rained. The fares are:\n\n- @\n- @\n\nEnd.", "It rained.\n\nEnd.", 2),
        ("It rained. The speed is\n\n@ (3)\n\nwhere t is time. It cleared.", "It rained.\n\nIt cleared.", 1),
        ("下雨了。票价如下：\n\n@\n\n天晴了。", "下雨了。\n\n天晴了。", 1),
        ("Speed of boats\n\nIt is\n\n@\n\n@\n\nEnd.", "Speed of boats\n\nEnd.", 2),
        ("Nothing is lost.\n", "Nothing is lost.\n", 0),
    ],
)
def test_a_hole_takes_its_sentence_or_block(text, kept, count):
    assert drop_holes(text.replace("@", HOLE)) == (kept, count)
