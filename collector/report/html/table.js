// Tables. A column is {title, cell(row), kind, key(row)}: `kind` is a class for its cells, and a column
// with a `key` can be sorted by it.

// Rows are drawn this many at a time, as the reader scrolls, so thousands cost no more than a hundred.
const ROWS_AT_ONCE = 100;

const figureColumn = (title, key, write) => ({ title, key, kind: "figure", cell: (row) => write(key(row)) });

// Missing values come last in either direction.
function byKey(key, direction) {
  return (first, second) => {
    const [a, b] = [key(first), key(second)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (a < b ? -1 : a > b ? 1 : 0);
  };
}

class DataTable {
  constructor(columns, rows, onOpen) {
    Object.assign(this, { columns, rows, onOpen, order: null });
    this.headers = columns.map((column) => this.header(column));
    this.body = element("tbody");
    this.more = element("button", { onclick: () => this.drawMore() }, "Show more");
    const table = element("table", element("thead", element("tr", this.headers)), this.body);
    this.node = element("div.scroll", table, this.more);
    this.node.onscroll = ({ target }) => {
      if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) this.drawMore();
    };
    this.show(rows);
  }

  show(rows) {
    this.rows = rows;
    this.sorted = this.order ? [...rows].sort(this.order) : rows;
    this.body.replaceChildren();
    this.node.scrollTop = 0;
    this.drawMore();
  }

  drawMore() {
    const drawn = this.body.childElementCount;
    this.body.append(...this.sorted.slice(drawn, drawn + ROWS_AT_ONCE).map((row) => this.line(row)));
    this.more.hidden = this.body.childElementCount === this.sorted.length;
  }

  line(row) {
    const cells = this.columns.map((column) => element(`td.${column.kind ?? "plain"}`, column.cell(row)));
    return this.onOpen
      ? element("tr.opens", { onclick: () => this.onOpen(row) }, cells)
      : element("tr", cells);
  }

  header(column) {
    const title = column.key ? element("button", column.title) : column.title;
    const header = element(`th.${column.kind ?? "plain"}`, { scope: "col" }, title);
    if (column.key) header.onclick = () => this.sortBy(column, header);
    return header;
  }

  sortBy(column, header) {
    const descending = header.ariaSort ? header.ariaSort === "ascending" : !column.ascending;
    for (const other of this.headers) other.ariaSort = null;
    header.ariaSort = descending ? "descending" : "ascending";
    this.order = byKey(column.key, descending ? -1 : 1);
    this.show(this.rows);
  }
}

const plainTable = (columns, rows, onOpen) => new DataTable(columns, rows, onOpen).node;

// A table under a search box and a choice of category. A row must hold every word that is typed.
function searchableTable({ columns, rows, noun, textOf, categories, categoryOf, onOpen, onFilter }) {
  const table = new DataTable(columns, rows, onOpen);
  const texts = rows.map((row) => textOf(row).toLowerCase());
  const count = element("span.faint", { role: "status" }, counted(rows.length, noun));
  const label = `Search ${noun}s`;
  const search = element("input", { type: "search", placeholder: label, ariaLabel: label, oninput: filter });
  const category = categories && chooser("Show only", categories, filter);

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/);
    const inCategory = (row) => !category?.value || categoryOf(row) === category.value;
    const kept = rows.filter((row, i) => inCategory(row) && words.every((word) => texts[i].includes(word)));
    const part = kept.length === rows.length ? "" : `${exactText(kept.length)} of `;
    count.textContent = part + counted(rows.length, noun);
    table.show(kept);
    onFilter?.(kept);
  }
  return [element("div.controls", search, category, count), table.node];
}
