// Fills the page from its data, and wires the controls.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const rows = data.rows.map((values) => Object.fromEntries(data.fields.map((name, i) => [name, values[i]])));
const lines = data.sections.flatMap((section) => section.lines.map((line) => Object.assign(line, { section })));
const distinct = (values) => [...new Set(values)].filter(Boolean);
for (const row of rows) if (row.error !== null) row.error = Number(row.error); // JSON has no infinity

const textColumn = (title, key, style) => ({ title, value: (item) => item[key], style });
const numberColumn = (title, key, format = figure, style) => ({ title, value: (item) => item[key], format, style });
const long = () => "long";
const ratio = (value) => value.toFixed(3);
const slower = (value) => (value < 1 ? "slower" : "");

function rowColumns() {
  const speedUps = data.speed_ups.map(([peer, ratios]) => ({
    title: data.speed_ups.length > 1 ? `Speed-up over ${peer}` : "Speed-up",
    value: (row) => ratios[row.number],
    format: figure,
    style: (row) => `strong ${slower(ratios[row.number])}`,
  }));
  return [
    textColumn("Case", "name", long),
    { title: "Setup", value: (row) => `${row.op} ${row.type} ${row.layout}${row.fuse === "none" ? "" : ` ${row.fuse}`}` },
    ...(distinct(rows.map((row) => row.device)).length > 1 ? [textColumn("Device", "device")] : []),
    textColumn("Library", "library"),
    textColumn("Algorithm", "algorithm"),
    textColumn("Status", "status", (row) => (row.status === "ok" ? "" : row.status)),
    numberColumn("Time µs", "time_us"),
    ...speedUps,
    { title: "Over floor", value: (row) => (row.time_us && row.floor_us ? row.time_us / row.floor_us : null), format: figure },
    numberColumn("TFLOP/s", "tflops"),
    numberColumn("GB/s", "gb_per_s"),
    numberColumn("Spread", "spread", (value) => `${(100 * value).toFixed(1)}%`),
    numberColumn("Error", "error"),
    textColumn("Note", "note", long),
    textColumn("Shape", "shape"),
    numberColumn("Workspace bytes", "workspace_bytes", count),
    textColumn("Recipe", "recipe"),
    ...(data.runs.length > 1 ? [numberColumn("Run", "run", String)] : []),
  ];
}

function showRows() {
  const columns = rowColumns(), table = new Table(byId("rows"), columns, rows);
  const texts = columns.filter((column) => !column.format);
  const filter = () => {
    const words = byId("search").value.toLowerCase().split(" "), status = byId("status").value;
    const hasWords = (row) => {
      const text = texts.map((column) => column.value(row)).join("\n").toLowerCase();
      return words.every((word) => text.includes(word));
    };
    table.show(rows.filter((row) => (!status || row.status === status) && hasWords(row)));
  };
  byId("search").oninput = byId("status").onchange = filter;
  for (const status of ["ok", "unsupported", "wrong", "failed"]) {
    const found = rows.filter((row) => row.status === status), ofPeers = found.filter((row) => row.library !== "convkit");
    const onclick = () => {
      byId("status").value = status;
      byId("search").value = "";
      filter();
      byId("all-rows").scrollIntoView();
    };
    const whose = status !== "ok" && ofPeers.length ? ` (${count(ofPeers.length)} by peers)` : "";
    const className = found.length ? status : "none";
    byId("statuses").append(element("button", { className, onclick }, `${count(found.length)} ${status}${whose}`));
    byId("status").append(new Option(status));
  }
  const faults = rows.filter(isFault);
  byId("faults").hidden = !faults.length;
  new Table(byId("fault-table"), columns.filter((column) => column.title !== "Workspace bytes"), faults);
}

function showMachines() {
  const devices = distinct(data.sections.map((section) => section.device));
  const days = distinct(data.runs.map((run) => run.date?.slice(0, 10))).sort();
  const cases = counted(distinct(rows.map((row) => `${row.name}\n${row.shape}`)).length, "case");
  const parts = [...devices, `${cases} in ${counted(rows.length, "row")}`, distinct([days[0], days.at(-1)]).join(" to ")];
  byId("subtitle").textContent = distinct(parts).join(" · ");
  document.title += `: ${devices.join(", ")}`;
  for (const note of data.notes) byId("notes").append(element("p", {}, note));

  const facts = { device: "Device", driver: "Driver", convkit: "convkit", peer: "Peers", date: "Date", command: "Command", file: "File" };
  const shared = element("dl"), columns = [];
  for (const [key, title] of Object.entries(facts)) {
    const first = data.runs[0][key];
    if (data.runs.some((run) => run[key] !== first)) columns.push(textColumn(title, key));
    else shared.append(element("dt", {}, title), element("dd", {}, first ?? "not recorded"));
  }
  byId("machines").append(shared);
  if (data.runs.length === 1) return;
  new Table(byId("machines"), [numberColumn("Run", "number", String), numberColumn("Rows", "rows", count), ...columns], data.runs);
}

function summaryColumns() {
  const shortfall = (key) => (line) => (line[key] < line.cases ? "unsupported" : "");
  return [
    { title: "Setup", value: (line) => line.section.title, style: long },
    textColumn("Algorithm", "algorithm"),
    textColumn("Against", "against"),
    numberColumn("Cases", "cases", count),
    numberColumn("convkit ran", "ran", count, shortfall("ran")),
    numberColumn("Peer ran", "peer_ran", count, shortfall("peer_ran")),
    { title: "Wrong or failed", value: (line) => line.faults || null, format: count, style: (line) => (line.faults ? "wrong" : "") },
    numberColumn("Geometric mean", "mean", ratio, (line) => `strong ${slower(line.mean)}`),
    numberColumn("Median", "median", ratio, (line) => slower(line.median)),
    numberColumn("Summed times", "summed", ratio, (line) => slower(line.summed)),
    numberColumn("Worst", "worst", ratio, (line) => slower(line.worst)),
    numberColumn("Over floor", "over_floor", (value) => value.toFixed(2)),
    numberColumn("Total ms", "total_ms"),
    textColumn("Worst case", "worst_case", long),
    { title: "Remarks", value: (line) => line.remarks?.join("; "), style: long },
  ];
}

function showCharts() {
  let picked = lines.find((line) => line.mean) ?? lines.find((line) => line.total_ms) ?? lines[0];
  picked = picked.section.lines.find((line) => line.algorithm === "fastest") ?? picked;
  const summary = new Table(byId("summary"), summaryColumns(), lines, (tr, line) => {
    tr.className = line === picked ? "pickable picked" : "pickable";
    tr.onclick = () => pick(line);
  });
  const sections = data.sections.filter((section) => section.lines.length);
  const label = (line) => (line.against ? `${line.algorithm} against ${line.against}` : line.algorithm);

  function draw() {
    const section = picked.section, part = byId("case-filter").value.toLowerCase();
    const isShown = (row) => row.name.toLowerCase().includes(part);
    const pairs = picked.pairs.map(([ours, rival]) => ({ ours: rows[ours], rival: rows[rival] })).filter((pair) => isShown(pair.ours));
    drawSpeedUps(section, picked, pairs);
    drawRoofline(section, picked, pairs);
    drawHeatMap(section, section.rows.map((number) => rows[number]).filter(isShown));
  }

  function pick(line) {
    picked = line;
    byId("setup").selectedIndex = sections.indexOf(line.section);
    byId("algorithm").replaceChildren(...line.section.lines.map((each) => new Option(label(each), "", false, each === line)));
    summary.draw();
    draw();
  }

  byId("setup").append(...sections.map((section) => new Option(section.title)));
  byId("setup").onchange = ({ target }) => {
    const choices = sections[target.selectedIndex].lines;
    pick(choices.find((line) => label(line) === label(picked)) ?? choices[0]);
  };
  byId("algorithm").onchange = ({ target }) => pick(picked.section.lines[target.selectedIndex]);
  byId("case-filter").oninput = draw;
  let width = innerWidth; // a phone's height changes as it scrolls
  addEventListener("resize", () => {
    if (innerWidth !== width) draw();
    width = innerWidth;
  });
  const meaning = lines.some((line) => line.mean) ? "Speed-ups are the peer's time over convkit's: above 1, convkit is faster. " : "";
  byId("summary-text").textContent = `${meaning}Click a line to chart it.`;
  pick(picked);
}

showMachines();
showRows();
byId("charts").hidden = !lines.length;
if (lines.length) showCharts();
else byId("summary-text").textContent = "There are no rows of convkit's.";
