import pytest

from nbstore.documents import html
from nbstore.documents.words import words


def seen(markup):
    return " ".join(words(html.read(markup).text))


@pytest.mark.parametrize(
    "markup",
    [
        "ch<!-- x -->eap pi<b>l</b><span></span>ls",
        "ch<madeup>eap</madeup>&nbsp;pi&#8203;l&shy;&#108;s",
        "<P>CHEAP</P><P>PILLS",
        "cheap<br/>pills",
        "<table><tr><td>cheap<td>pills</table>",
        "<div>cheap</div>pills",
        "<head><title>no</title><style>p {color: red}</style></head>cheap pills",
        "cheap <script>no('<p>')</script>pills",
        "<!-- closed -->cheap <!--never closed>pills",
        '<a title="a > <p> b">cheap</a> pills',
    ],
)
def test_markup_neither_splits_nor_joins_nor_adds_words(markup):
    assert seen(markup) == "cheap pills"


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY: none"><p style="display:none">a</p><b>b</b></div>',
        "<span hidden>a</span>",
        '<span style="visibility:hidden">a</span>',
        '<span style="opacity: 0.0">a</span>',
        '<span style="font-size:0">a</span>',
        '<span style="font-size: 1px">a</span>',
        '<div style="max-height:0;overflow:hidden">a</div>',
        '<div style="position:absolute;left:-9999px">a</div>',
        '<font color="#FFFFFF">a</font>',
        '<span style="color: white">a</span>',
        '<div style="background:#123456"><span style="color:#123456">a</span></div>',
        '<style>p {margin:0} .x, #y {display:none}</style><p class="x">a</p><i id="y">b</i>',
    ],
)
def test_hidden_text_is_left_out_and_noted(hidden):
    page = html.read(f"<body>cheap {hidden} pills")
    assert words(page.text) == ["cheap", "pills"] and "a" in words(page.hidden_text)


@pytest.mark.parametrize(
    "visible",
    [
        '<div style="font-size:0"><p style="font-size:14px">a</p></div>',
        '<span style="font-size:0.9em; opacity:0.8">a</span>',
        '<div style="line-height:0;overflow:hidden">a</div>',
        '<table bgcolor="navy"><td><font color="white">a</font></table>',
        '<a style="background-color:#06c;color:#fff">a</a>',
        '<style>.b {background:blue}</style><p class="b" style="color:#fff">a</p>',
        '<style>@media (max-width:9px) {.x {display:none}}</style><p class="x">a</p>',
    ],
)
def test_text_that_only_looks_hidden_is_read(visible):
    assert seen(f"<body>{visible}") == "a"


@pytest.mark.parametrize(
    "mass",
    [
        "<style>" + "p {color: red}" * 400_000 + "</style>",
        "<style>x</style><script>y</script><!-- z -->" * 30_000,
        "<div style='display:block'>" * 100_000,
        "<p>" + "".join(f"<b id={n}>" for n in range(4000)) + "<p>" * 5000,
        "<a " + " ".join(f"a{n}=1" for n in range(400_000)) + ">",
        "&#" + "9" * 5000 + "; ",
    ],
    ids=["one style", "many styles", "deep", "unclosed", "attributes", "number"],
)
def test_a_mass_of_markup_does_not_push_the_text_out(mass):
    assert seen(f"{mass}ch<b>eap</b><p>pills") == "cheap pills"
