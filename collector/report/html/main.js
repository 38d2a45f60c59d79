// Draws the page, and keeps it in the system's theme until the reader picks the other.

function setDark(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.dispatchEvent(new Event("theme"));
}

function start() {
  const data = JSON.parse(document.getElementById("data").textContent);
  const view = document.body.dataset.view === "diff" ? diffView : reportView;
  document.querySelector("main").replaceWith(element("main", view(data)));

  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  systemIsDark.onchange = () => setDark(systemIsDark.matches);
  document.getElementById("theme").onclick = () => setDark(document.documentElement.dataset.theme !== "dark");
  // This also draws the charts, now that they are in the document and have a size.
  setDark(systemIsDark.matches);
}

start();
