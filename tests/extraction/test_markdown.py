import pytest

from corpusmill.core.text.markdown_writer import format_table
from corpusmill.sources.readers.html.parsing import html_to_markdown

STRUCTURE = {
    "<h1>One</h1><p>a\n  b</p><h3>Three<br>more</h3>": "# One\n\na b\n\n### Three more",
    "<p>a<br>b<br> <br>c</p>": "a\nb\n\nc",
    "<p>un<b>bro</b>ken <a href=x>link</a>, <code>f(x)</code><code></code></p>": "unbroken link, `f(x)`",
    "<p>1 &lt; 2 &amp;&nbsp;3 < 4 &eacute; &amp;lt;</p>": "1 < 2 & 3 < 4 é &lt;",
    "<p><b>Price</b><i>Free</i> <b>D</b><i>rop</i></p>": "Price Free Drop",
    "<cite><a>茄子</a></cite><i class=icon></i><span class=datetime><a>May 9, 2011</a></span>": "茄子 May 9, 2011",
    "<b>9</b><b class=date>th</b> at <b>10:</b><time>30</time>, 于<time>5月</time>": "9th at 10:30, 于5月",
    "<div class='row gutter'><ruby>漢<rt>kan</ruby>字<ruby>を<rt>o</rt></ruby></div>": "漢字を",
    "<meta charset=gbk><p>渡轮 é": "渡轮 é",
    "<p>10<sup>3</sup> on the 2<sup>nd</sup></p>": "10^3 on the 2nd",
    "<p>\u3000\u3000中文<span>段落</span></p><p>\u200b</p>": "中文段落",
    "<ul><li>a<ol start=9><li>b<li>c<ul><li>d</ul></ol><li>e</ul>": "- a\n  9. b\n  10. c\n      - d\n- e",
    "<ol><li><p>a<p>b<li>c</ol><ol><li>d</ol>": "1. a\n\n   b\n2. c\n\n1. d",
    "<blockquote><p>a<p>b<blockquote>c</blockquote></blockquote>d": "> a\n>\n> b\n>\n> > c\n\nd",
    "<p># no heading<p>```<p>&gt; no quotation": "\\# no heading\n\n\\```\n\n\\> no quotation",
    "<h2>Usage<a class=headerlink href=#usage>¶</a></h2>": "## Usage",
    "<p>a<span style='display: none'>x</span><script>'<p>'</script><!-- <p>x --><svg><text>x</text></svg>b": "ab",
    '<p title="a > b" class=x>a<button>Copy</button></p><template><p>x</template>': "a",
    "<p>a<iframe src=x>b</p>": "ab",
    "": "",
}
CODE = {
    "<pre>\ndef f():\n    <span>if</span> a &lt; b:\n\n\t\tx</pre>": "```\ndef f():\n    if a < b:\n\n\t\tx\n```",
    '<pre><code class="language-c++">  x;\r\n  y;\n</code></pre>': "```c++\n  x;\n  y;\n```",
    "<pre><div>a</div><div>  b</div>c<br>d</pre>": "```\na\n  b\nc\nd\n```",
    "<code>if a:<br>&nbsp;&nbsp;b</code>": "```\nif a:\n  b\n```",
    "<code>\nif a:<br>\n&nbsp;b<br>\n<br>\nc\n</code>": "```\nif a:\n b\n\nc\n```",
    "<code>a<br><br>b</code>": "```\na\n\nb\n```",
    "<pre>```\nx</pre>": "````\n```\nx\n````",
    "<ul><li>a<pre>b\n\n c</pre></ul>": "- a\n\n  ```\n  b\n\n   c\n  ```",
    "<table><tr><td class=linenos><pre>1\n2</pre><td><pre>a\n b</pre></table>": "```\na\n b\n```",
}
TABLES = {
    "<table><tr><th>a<th>b<tr><td>1|2<td>3<br>4</table>": "| a | b |\n| --- | --- |\n| 1\\|2 | 3 4 |",
    "<table><tr><td><td>b<td>c<tr><td rowspan=2>1<td colspan=2>2<tr><td>3<td>4</table>": (
        "|  | b | c |\n| --- | --- | --- |\n| 1 | 2 |  |\n| 1 | 3 | 4 |"
    ),
    "<table><thead><tr><th rowspan=3>a<th>b<tbody><tr><td>1<td>2</table>": "| a | b |\n| --- | --- |\n| 1 | 2 |",
    "<table><tr><td colspan=9000000000 rowspan=1>a<tr><td>1<td>2</table>": "| a |  |\n| --- | --- |\n| 1 | 2 |",
    "<table><caption>c</caption><tr><td>a<td>b<tr><td>1<td>2</table>": "c\n\n| a | b |\n| --- | --- |\n| 1 | 2 |",
    f"<table><tr><th>a<th>b<th>c<th>d<tr><td>1<td>2<td>3<td>{'x<br>' * 21}</table>": (
        f"| a | b | c | d |\n| --- | --- | --- | --- |\n| 1 | 2 | 3 | {'x ' * 21}|"
    ),
    "<table><tr><td><h1>a</h1><p>b<tr><td>c</table>": "# a\n\nb\n\nc",
}
TEX = '<annotation encoding="application/x-tex">{}</annotation>'
FORMULAS = {
    f'a <span class="katex"><span class="katex-mathml"><math><semantics><mi>x</mi>{TEX.format("x^2")}</semantics>'
    '</math></span><span class="katex-html">x2</span></span> b': "a $x^2$ b",
    '<span class="MathJax_Preview">x</span><script type="math/tex; mode=display">a<b % c\n+1</script>': "$$a<b +1$$",
    "<mjx-container><mjx-math>x</mjx-math><mjx-assistive-mml><math><mi>x</mi></math></mjx-assistive-mml>": "$x$",
    '<span class="mwe-math-element"><span style="display: none;"><math alttext="{\\displaystyle E=mc^{2}}"><mi>E</mi>'
    '</math></span><img class="mwe-math-fallback-image-inline" alt="E=mc^{2}"></span>': "$E=mc^{2}$",
    '<img alt="\\pi r^2" src="/latex.php?x"> <img class="math" alt="A maths class" src="a.png">': "$\\pi r^2$",
    "<math display=block><mfrac><mi>α</mi><msqrt><msup><mi>x</mi><mn>2</mn></msup></msqrt></mfrac></math>": (
        "$$\\frac{\\alpha}{\\sqrt{x^{2}}}$$"
    ),
    "<math><munderover><mo>∑</mo><mi>i</mi><mi>n</mi></munderover><mi>sin</mi><mover><mi>x</mi><mo>^</mo></mover>": (
        "$\\sum_{i}^{n}\\sin \\hat{x}$"
    ),
    '<img alt="<br />\n\\pi r^2<br />\n= 1\\\\" src=a.png>': "$\\pi r^2 = 1$",
    "<math><msup><mrow/><mn>14</mn></msup><mi>C</mi></math>": "${}^{14}C$",
    "<math><mmultiscripts><mi>C</mi><mn>2</mn><none/><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts></math>": (
        "${}_{6}^{14}{C}_{2}$"
    ),
    '<math><mn>1</mn><mspace width="2em"/><mn>2</mn><mspace width="-1em"/><mtext> if&nbsp;</mtext><mi>x</mi></math>': (
        "$1\\quad 2\\text{if }x$"
    ),
    '<math><mn>1</mn><mspace linebreak="newline"/><mn>2</mn><mspace width=".2em"/><mi>m</mi>': "$1 \\\\ 2\\,m$",
    "<p>Let \\(x &lt; 1\\).</p>": "Let \\(x < 1\\).",
}


@pytest.mark.parametrize(("html", "markdown"), (STRUCTURE | CODE | TABLES | FORMULAS).items())
def test_markdown(html, markdown):
    assert html_to_markdown(html) == markdown


def test_ragged_and_empty_rows():
    assert format_table([["a"], [], ["1\n2", "3"]]) == "| a |  |\n| --- | --- |\n| 1 2 | 3 |"
    assert format_table([]) == ""
