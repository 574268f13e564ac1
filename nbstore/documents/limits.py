"""How much of a document is read. Each limit is far above real use."""

from nbstore.errors import DocumentError

MESSAGE_BYTES = 100_000_000
HEADER_BYTES = 500_000
FIELD_CHARACTERS = 20_000
NESTING = 30
PARTS = 1_000
PART_HEADER_BYTES = 20_000
# Markup does not count as text, so the parts may be several times as large as the text limit.
DECODED_BYTES = 20_000_000
HTML_TAGS = 200_000
TEXT_CHARACTERS = 4_000_000
WORDS = 1_000_000
FEATURES = 250_000
# Four bytes a character stay under the 2,704 bytes that fit a Postgres index entry.
FEATURE_CHARACTERS = 500


def too_large() -> DocumentError:
    return DocumentError(f"larger than {MESSAGE_BYTES // 10**6} MB, the limit for a document")
