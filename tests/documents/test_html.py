import pytest

from nbstore.documents import html
from nbstore.documents.words import words
from scripts.servers import chromium
from tests.support import program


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
        "<!-- closed -->cheap pills<!--never closed>no",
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


HIDING = ["display:none", "visibility:hidden", "opacity:0", "font-size:0", "color:#fff"]
PAGES = [
    "<style>.x{visibility:collapse}</style>yes<div class=x>no</div>",
    "<style>q{display:none} i.x{display:none}</style><q>no</q><i class=x>not</i><b class=x>yes</b>",
    "<style>/* a */ .x{display:none} .x{display:block}</style><p class=x>yes",
    "<style>.x{display:none} p{display:block}</style><p class=x>no</p>yes",
    "<style>p{display:none}</style><p style='display:block'>yes</p><p>no",
    "<style>p{display:none!important}</style><p style='display:block'>no</p>yes",
    "<style>@media screen{#x{font-size:0}} body .y{color:white}</style>yes<p id=x>no<p class=y>not",
    "<style>@media (min-width:9px){.x{display:block!important}}</style><p class=x hidden>yes",
    "<style>div p{color:red}</style><div style='color:white'><p>yes</p></div>",
    "<style>@import url(x); .x{display:none}</style><p class=x>no</p>yes",
    *(
        f"yes <{tag}><p>no</p></{tag}> too"
        for tag in ("template", "datalist", "noframes", "iframe")
    ),
    *(f"yes <{tag}><p>no</p></{tag}> too" for tag in ("noembed", "video", "dialog", "title")),
    "<noembed><script></noembed>yes",
    "<noscript>yes</noscript><dialog open>too</dialog>",
    "yes<!-- <p>no</p> never closed",
    "<p hidden>no<ul><li>yes</ul>",
    "<ul><li hidden>no<ul><li>not</ul><li>yes</ul>",
    "<dl><dt hidden>no<dd>yes</dl>",
    "<h1 hidden>no</h2>yes",
    "<table><tr><td hidden>no<td>yes<tr hidden><td>not</table>too",
    "<table hidden>yes<tr><td>no</table>",
    "<td hidden>yes</td>",
    "<div hidden>no</body></html>not",
    "<head><div style='visibility:hidden'>no</head><body>not</div>yes",
    "<span hidden><div>no</span>not</div></span>yes",
    "<div hidden><table><tr><td>no</div>not</table></div>yes",
    "<p><b hidden><table><tr><td>no</table></b>yes",
    "<!doctype html><p hidden>no<table><tr><td>yes</table>",
    "<div style='visibility:hidden'>no <i style='visibility:visible'>yes</i></div>",
    "<p style='display:none;display:block'>yes<p style='display:/**/none'>no",
    "<p style='display&#58;none' style=''>no</p>yes",
    "<p style='left:-9999px'>yes",
    "<body text=white>no <a href=x>yes</a>",
    "one<span style='float:right'>two</span>three<a style='display:block'>four</a>five",
    *(f"<div style='{style}'>no <b>not</b></div>yes" for style in HIDING),
]


def test_the_words_are_those_that_chromium_shows():
    program("chromium")
    shown = [words(each.legible) for each in chromium.shown(PAGES)]
    assert dict(zip(PAGES, map(str.split, map(seen, PAGES)), strict=True)) == dict(
        zip(PAGES, shown, strict=True)
    )
