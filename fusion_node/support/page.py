"""One self-contained HTML page that works offline, with plotly inlined and users' text escaped.

Build parts with `heading`, `paragraph`, `table`, `figure` and `script`, and hand them to `write_page`. Plain strings
are always escaped; only `Html` is written as it is. Plotly reads tags in names and titles, so pass any user's text
inside a figure through `label`.
"""

import html
from collections.abc import Iterable, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from fusion_node.support.outfile import PAGE, replacing

# The browser itself refuses any request, whatever the page holds.
_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 1280px; margin: 0 auto;
       padding: 12px 24px 48px }
h1 { font-size: 24px; margin: 12px 0; overflow-wrap: anywhere }
h2 { font-size: 18px; margin: 28px 0 8px }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 8px 0 }
th, td { text-align: left; padding: 4px 20px 4px 0; border-bottom: 1px solid #e3e7ec }
th { color: #566070; font-weight: 600 }
button, input, select { font: inherit; padding: 3px 10px; border: 1px solid #b8c0cc; border-radius: 5px;
                        background: #fff; color: inherit }
button { cursor: pointer }
button:disabled { opacity: .4; cursor: default }
.table { overflow-x: auto }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(340px, 100%), 1fr)) }
.figure { min-width: 0 }
@media (max-width: 640px) {
  body { padding: 4px 10px 32px; font-size: 14px }
  h1 { font-size: 20px }
  th, td { padding-right: 10px }
  button, input, select { padding: 6px 10px }
  .modebar { display: none }
}
"""
_SHARED = """
const TOUCH = matchMedia("(pointer: coarse)").matches; // a finger must scroll the page, not zoom a plot
const PLOT_CONFIG = {responsive: true, displaylogo: false, showSendToCloud: false,
                     modeBarButtonsToRemove: ["select2d", "lasso2d", "sendChartToCloud"]};
"""


class Html(str):
    """Markup that is safe to write as it is."""


def escape(text: object) -> Html:
    return text if isinstance(text, Html) else Html(html.escape(str(text)))


def label(text: str) -> str:
    """A user's text, made safe for a name or title inside a figure."""
    return html.escape(text, quote=False).replace("%{", "%&#123;")


def heading(text: str) -> Html:
    return Html(f"<h2>{escape(text)}</h2>")


def paragraph(text: str) -> Html:
    return Html(f"<p>{escape(text)}</p>")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    return Html(f"<div class='table'><table><thead>{line('th', header)}</thead><tbody>{body}</tbody></table></div>")


def script(code: str, data: object) -> Html:
    """Run our own JavaScript, which finds `data` as the constant DATA. Arrays become lists, and nan and inf null."""
    encoded = msgspec.json.encode(data, enc_hook=lambda array: array.tolist()).decode().replace("<", "\\u003c")
    return Html(f"<script>{{const DATA = {encoded};\n{code}}}</script>")


def figure(*plots: Any) -> Html:
    """Plotly Figures, or dicts with `data` and `layout`: side by side, as far as the screen has room."""
    draw = """const holders = document.currentScript.previousElementSibling.children, dragmode = !TOUCH && "zoom";
        DATA.forEach(({data, layout}, i) => Plotly.newPlot(holders[i], data, {...layout, dragmode}, PLOT_CONFIG));"""
    holders = '<div class="figures">' + '<div class="figure"></div>' * len(plots) + "</div>"
    return Html(holders + script(draw, [plot if isinstance(plot, dict) else plot.to_dict() for plot in plots]))


def write_page(path: Path, title: str, parts: Iterable[str], inputs: Iterable[Path] = ()) -> None:
    """Write the page in one step: on failure an existing file is untouched. `path` may not be one of `inputs`."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    with (
        replacing(path, PAGE, inputs=list(inputs)) as temp_path,
        temp_path.open("w", encoding="utf-8", errors="replace") as out,
    ):
        out.write(
            '<!doctype html><html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
            '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
            f"<title>{escape(title)}</title><style>{_STYLE}</style><script>{plotly}</script><script>{_SHARED}</script>"
            f"</head><body><h1>{escape(title)}</h1>\n"
        )
        out.writelines(f"{escape(part)}\n" for part in parts)
        out.write("</body></html>\n")
