"""What headless Chromium shows of some HTML pages, with scripts off and no network."""

import html
import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

# Each page goes into a sandboxed frame, which inherits this policy of loading nothing.
_HOST = """<!doctype html><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-host'">
<body><script nonce="host">
function isLegible(node) {
  let background = null, own = getComputedStyle(node.parentElement);
  for (let element = node.parentElement; element; element = element.parentElement) {
    const style = getComputedStyle(element), box = element.getBoundingClientRect();
    const isClipped = style.overflow == "hidden" && !(box.width && box.height);
    if (style.opacity == "0" || isClipped || box.right < -500 || box.bottom < -500) return false;
    if (style.backgroundImage != "none") background ??= "a picture";
    if (style.backgroundColor != "rgba(0, 0, 0, 0)") background ??= style.backgroundColor;
  }
  const blendsIn = [background ?? "rgb(255, 255, 255)", "rgba(0, 0, 0, 0)"].includes(own.color);
  return parseFloat(own.fontSize) > 1.4 && !blendsIn;
}
const results = PAGES.map(page => {
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-same-origin";
  frame.width = 1000;
  const inner = document.body.appendChild(frame).contentDocument;
  inner.write(page);
  inner.close();
  const text = () => inner.body?.checkVisibility() ? inner.body.innerText : "";
  const all = text(), illegible = [], walk = inner.createTreeWalker(inner, NodeFilter.SHOW_TEXT);
  while (walk.nextNode()) if (!isLegible(walk.currentNode)) illegible.push(walk.currentNode);
  for (const node of illegible)
    if (node.data.trim() && node.parentElement.checkVisibility()) node.data = "";
  const legible = text();
  frame.remove();
  return [all.toWellFormed(), legible.toWellFormed()];
});
document.body.innerHTML = "<pre></pre>";
document.body.firstChild.textContent = JSON.stringify(results);
</script>"""
_OPTIONS = "--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom"


class Shown(NamedTuple):
    inner_text: str
    legible: str  # the same, less what is too small, out of sight or in its background's colour


def program() -> str | None:
    return shutil.which("chromium")


def shown(pages: Sequence[str]) -> list[Shown]:
    with tempfile.TemporaryDirectory(prefix="nbstore-chromium-") as folder:
        host = Path(folder, "host.html")
        host.write_text(_HOST.replace("PAGES", json.dumps(pages).replace("<", "\\u003c")))
        command = [program() or "chromium", *_OPTIONS.split(), f"--user-data-dir={folder}"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", host.as_uri()]
        done = subprocess.run(command, capture_output=True, check=True, text=True, timeout=600)
    (results,) = re.findall(r"(?s)<pre>(.*)</pre>", done.stdout)
    return [Shown(*pair) for pair in json.loads(html.unescape(results))]
