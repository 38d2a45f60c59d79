// The page's building blocks. Text enters the document only through `element`, and only as text nodes.

// `kind` is a tag with any classes: "p.faint". A plain object among the contents sets properties.
// Contents that are null, false or empty are left out, so `condition && content` reads naturally.
function element(kind, ...contents) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const content of contents.flat(Infinity)) {
    if (content == null || content === false) continue;
    if (content instanceof Node) node.append(content);
    else if (typeof content === "object") Object.assign(node, content);
    else node.append(printable(String(content)));
  }
  return node;
}

function card(title, hint, ...contents) {
  const head = element("div.card-head", element("h2", title), hint && element("small", hint));
  return element("section.card", head, contents);
}

function tile(label, value, hint, tone) {
  const figure = element(tone ? `strong.${tone}` : "strong", value);
  return element("div.card.tile", element("span.faint", label), figure, element("small", hint));
}

const badge = (tone, text = tone) => element(`span.badge.${tone}`, text);
const verdictBadge = (verdict) => (verdict ? badge(verdict) : DASH);

// Each part is [percent, tone].
function bar(...parts) {
  const piece = ([pct, tone]) =>
    element(`span.${tone}`, { style: `width: ${Math.min(100, Math.max(0, pct))}%` });
  return element("span.bar", parts.map(piece));
}

function meter(pct, tone, text = percentText(pct)) {
  return pct == null ? DASH : element("span.meter", bar([pct, tone]), element("span", text));
}

function wideMeter(pct, tone, text = percentText(pct)) {
  return pct == null ? DASH : element("span.meter.wide", bar([pct, tone]), element("span", text));
}

// `facts` maps labels to contents. Those with no content are left out.
function factList(facts) {
  const entries = Object.entries(facts).filter(([, content]) => content);
  return element(
    "dl.facts",
    entries.map(([label, content]) => [element("dt", label), element("dd", content)]),
  );
}

function noteCard(title, notes, tone) {
  if (notes.length === 0) return null;
  const node = card(
    title,
    null,
    element(
      "ul",
      notes.map((note) => element("li", note.text)),
    ),
  );
  if (tone) node.classList.add("toned", tone);
  return node;
}

// `choices` maps values to labels.
function chooser(label, choices, onChoose) {
  const options = Object.entries(choices).map(([value, text]) => element("option", { value }, text));
  return element("select", { ariaLabel: label, onchange: (event) => onChoose(event.target.value) }, options);
}
