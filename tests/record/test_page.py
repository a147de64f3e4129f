import numpy as np
import plotly.graph_objects as go

from fusion_node.support import page
from tests.browser import open_page  # noqa: F401

MARKUP = "</script><b>Größe</b> & <a href='x'>%{y}</a><!--"


def test_users_text_stays_text_and_figures_draw_offline(tmp_path, open_page):  # noqa: F811
    as_dict = {"data": [{"y": np.array([1.0, np.nan, 3.0]), "name": page.label(MARKUP), "showlegend": True}]}
    parts = [
        page.heading(MARKUP),
        page.paragraph(MARKUP),
        page.table([MARKUP], [[MARKUP]]),
        page.figure(as_dict),
        page.figure(go.Figure(go.Scatter(y=np.arange(5.0), mode="markers"))),
        page.script("window.got = DATA", MARKUP),
    ]
    page.write_page(tmp_path / "page.html", MARKUP, parts)

    shown = open_page(tmp_path / "page.html")
    for selector in ["h1", "h2", "p", "th", "td", ".legendtext"]:
        assert shown.locator(selector).text_content() == MARKUP
    assert shown.evaluate("window.got") == MARKUP
    assert shown.locator(".figure").nth(1).locator(".point").count() == 5
