// Sortable tables. Text from the results enters the document only as text nodes.

const PAGE_ROWS = 200;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isBlank = (value) => value === null || value === undefined || value === "";
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

// Three significant digits, or all of the whole part.
function figure(value) {
  if (value >= 1e9 || (value > 0 && value < 1e-3)) return value.toExponential(1);
  return value >= 99.95 || value === 0 ? count(Math.round(value)) : value.toPrecision(3);
}

// A column has a `title` and a `value(item)`. Numbers also have a `format`, and `style(item)` gives a cell's classes.
// Columns that are blank throughout are left out.
class Table {
  constructor(holder, columns, items, decorate = () => {}) {
    this.columns = columns.filter((column) => items.some((item) => !isBlank(column.value(item))));
    this.decorate = decorate;
    this.headings = this.columns.map((column) => {
      const button = element("button", { onclick: () => this.sortBy(column) }, column.title);
      return element("th", { className: column.format ? "number" : "", scope: "col" }, button);
    });
    this.body = element("tbody");
    this.footer = element("p", { className: "more" });
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...this.headings)), this.body);
    holder.append(element("div", { className: "frame" }, table), this.footer);
    this.show(items);
  }

  show(items) {
    this.items = items;
    this.limit = PAGE_ROWS;
    this.draw();
  }

  sortBy(column) {
    this.direction = column === this.sorted ? -this.direction : 1;
    this.sorted = column;
    const order = this.direction > 0 ? "ascending" : "descending";
    this.headings.forEach((heading, i) => (heading.ariaSort = this.columns[i] === column ? order : null));
    this.draw();
  }

  // Blanks come last in both directions.
  compare(a, b) {
    const [left, right] = [this.sorted.value(a), this.sorted.value(b)];
    if (isBlank(left) || isBlank(right)) return isBlank(left) - isBlank(right);
    return this.direction * (this.sorted.format ? left - right || 0 : collator.compare(left, right));
  }

  line(item) {
    const cells = this.columns.map((column) => {
      const value = column.value(item);
      const text = isBlank(value) ? "" : (column.format ?? String)(value);
      const className = `${column.format ? "number" : ""} ${column.style?.(item) ?? ""}`;
      return element("td", { className }, element("div", {}, text));
    });
    const line = element("tr", {}, ...cells);
    this.decorate(line, item);
    return line;
  }

  draw() {
    const items = this.sorted ? [...this.items].sort((a, b) => this.compare(a, b)) : this.items;
    this.body.replaceChildren();
    for (const item of items.slice(0, this.limit)) this.body.append(this.line(item));
    this.footer.replaceChildren(items.length ? "" : "No row matches.");
    if (items.length <= this.limit) return;
    const showMore = () => {
      this.limit *= 4;
      this.draw();
    };
    const more = element("button", { onclick: showMore }, "Show more");
    this.footer.append(`The first ${count(this.limit)} of ${count(items.length)} rows. `, more);
  }
}
