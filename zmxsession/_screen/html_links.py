"""Keeps a program's hyperlinks from acting in a page.

The daemon escapes the text in its HTML, but the program chooses where each link points.
"""

import re

_OTHER_LINK = re.compile(r'<a\s(?!href="https?://[^"<>]*">)[^>]*>', re.IGNORECASE | re.ASCII)


def only_web_links(html: str) -> str:
    """`html` in which a link that is not plainly http or https keeps only its text."""
    return _OTHER_LINK.sub("<a>", html)
