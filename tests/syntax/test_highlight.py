from hypothesis import given
from hypothesis import strategies as st
from pygments.token import Comment, Error, Keyword, Name, Number, Operator, Punctuation, String

from pinnc.syntax.highlight import PinnLexer


def test_styles():
    tokens = PinnLexer().get_tokens('exact fieldx from "#" # on\nsin(π)·2 or x²')
    assert [(style, text) for style, text in tokens if text.strip()] == [
        (Keyword, "exact"),
        (Name, "fieldx"),
        (Keyword, "from"),
        (String.Double, '"#"'),
        (Comment.Single, "# on"),
        (Name.Function, "sin"),
        (Punctuation, "("),
        (Name.Builtin, "π"),
        (Punctuation, ")"),
        (Operator, "·"),
        (Number, "2"),
        (Operator.Word, "or"),
        (Name, "x"),
        (Error, "²"),
    ]


def test_coordinates_is_a_keyword_only_in_its_statement():
    tokens = PinnLexer().get_tokens("coordinates spherical(r)\ncoordinates = 2*coordinates on boundary")
    assert [style for style, text in tokens if text == "coordinates"] == [Keyword, Name, Name]


@given(st.text())
def test_no_text_is_lost(text):
    tokens = list(PinnLexer().get_tokens_unprocessed(text))
    assert "".join(written for _, _, written in tokens) == text
    assert all(text.startswith(written, offset) for offset, _, written in tokens)
