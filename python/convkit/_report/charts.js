// The three charts. A pair is convkit's row for a case and the peer's, which may be missing.

const BLUE = "#1f66b0", ORANGE = "#e07b27", RED = "#b3151b", GREY = "#5f6b7a", RULE = "#e6eaef", AMBER = "#fdf0cd";
const MAX_NAMED_CASES = 100;

// Plotly reads tags and entities in its texts, so all text from the results passes through here.
const literal = (text) => text.replace(/[&<>]/g, (mark) => ({ "&": "&amp;", "<": "&lt;", ">": "&gt;" })[mark]);
const isFault = (row) => row.status === "wrong" || row.status === "failed";
const isNarrow = () => innerWidth < 700;
const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

function shorten(text, limit = isNarrow() ? 20 : 40) {
  const letters = [...text], half = Math.floor(limit / 2);
  return letters.length <= limit ? text : `${letters.slice(0, half - 1).join("")}…${letters.slice(-half).join("")}`;
}

function tooltip(...rows) {
  const lines = [rows[0].name, rows[0].shape];
  for (const row of rows.filter(Boolean)) {
    const outcome = row.time_us ? `${figure(row.time_us)} µs` : row.status;
    lines.push(`${row.library} ${row.algorithm}: ${outcome}`, row.recipe, row.note);
  }
  const pieces = lines.flatMap((line) => line.match(isNarrow() ? /.{1,36}/gu : /.{1,72}/gu) ?? []);
  return pieces.map(literal).join("<br>");
}

// Without traces, the heading and the hint stand alone.
function plot(id, title, hint, traces = [], layout = {}) {
  const section = document.getElementById(id), chart = section.querySelector(".chart");
  section.querySelector("h2").textContent = title;
  section.querySelector(".hint").textContent = hint;
  Plotly.purge(chart);
  chart.hidden = !traces.length;
  if (chart.hidden) return;
  const axis = { gridcolor: RULE, zeroline: false, automargin: true, fixedrange: isNarrow() };
  const whole = {
    font: { family: "system-ui, sans-serif", size: isNarrow() ? 11 : 12, color: "#1f2933" },
    margin: { l: 10, r: 10, t: 30, b: 10 },
    hovermode: "closest",
    hoverlabel: { align: "left", bgcolor: "white" },
    showlegend: false,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  const buttons = { modeBarButtons: [["toImage", "resetScale2d"]], displayModeBar: !isNarrow() && "hover" };
  const hovering = traces.map((trace) => ({ hoverinfo: "text", ...trace }));
  Plotly.newPlot(chart, hovering, whole, { displaylogo: false, typesetMath: false, ...buttons });
}

// Positions stand for cases, since names may repeat or look like numbers.
function namedAxis(names) {
  const ticktext = names.map((name) => literal(shorten(name)) + " ");
  return { tickvals: names.map((_, i) => i), ticktext, range: [names.length - 0.5, -0.5], showgrid: false };
}

// Ratios are drawn as their logarithms, so that twice and half as fast are equally long.
function ratioTicks(low, high, room) {
  const step = Math.max(1, Math.ceil((high - low) / room)), tickvals = [];
  for (let at = Math.ceil(low / step) * step; at <= high; at += step) tickvals.push(at);
  if (high - low < 3) tickvals.push(...[0.75, 1.5, 3].map(Math.log2).filter((at) => at > low && at < high));
  return { tickvals, ticktext: tickvals.map((at) => `${Number((2 ** at).toPrecision(3))}×`) };
}

function whyNoRatio({ ours, rival }, line) {
  if (ours.status !== "ok") return `convkit: ${ours.status}`;
  return line.peer ? `${line.peer}: ${rival?.status ?? "not run"}` : "no floor";
}

function drawRatioBars(title, hint, bars, line, colour) {
  const logs = bars.map((bar) => (bar.ratio ? Math.log2(bar.ratio) : 0));
  const [low, high] = [least([0, ...logs]), most([0.5, ...logs])], room = (high - low) * (isNarrow() ? 0.35 : 0.1);
  const range = [low < 0 ? low - room : -0.02, high + room];
  const trace = {
    type: "bar",
    orientation: "h",
    x: logs,
    y: bars.map((_, i) => i),
    marker: { color: bars.map(colour) },
    text: bars.map((bar) => (bar.ratio ? figure(bar.ratio) : literal(whyNoRatio(bar, line)))),
    textposition: "outside",
    constraintext: "none",
    cliponaxis: false,
    textfont: { size: 11, color: bars.map((bar) => ([bar.ours, bar.rival].some((row) => row && isFault(row)) ? RED : GREY)) },
    hovertext: bars.map((bar) => tooltip(bar.ours, bar.rival)),
  };
  plot("speed-up", title, hint, [trace], {
    height: 70 + 19 * bars.length,
    margin: { l: 10, r: 10, t: 50, b: 20 },
    xaxis: { ...ratioTicks(...range, isNarrow() ? 5 : 12), range, side: "top", zeroline: true, zerolinecolor: GREY },
    yaxis: namedAxis(bars.map((bar) => bar.ours.name)),
  });
}

function drawRatioCurve(title, hint, bars, colour) {
  const timed = bars.filter((bar) => bar.ratio), logs = timed.map((bar) => Math.log2(bar.ratio));
  const range = [least([0, ...logs]) - 0.2, most([0, ...logs]) + 0.2];
  const trace = {
    mode: "markers",
    x: timed.map((_, i) => i + 1),
    y: logs,
    marker: { color: timed.map(colour), size: 5 },
    hovertext: timed.map((bar) => `${figure(bar.ratio)}×<br>${tooltip(bar.ours, bar.rival)}`),
  };
  const absent = timed.length < bars.length ? ` Left out for want of a time: ${count(bars.length - timed.length)}.` : "";
  plot("speed-up", title, `${hint}${absent} Narrow the cases to ${MAX_NAMED_CASES} to see their names.`, [trace], {
    height: 420,
    xaxis: { title: { text: "cases, best first" } },
    yaxis: { ...ratioTicks(...range, 10), range, zeroline: true, zerolinecolor: GREY },
  });
}

function drawSpeedUps(section, line, pairs) {
  if (!section.is_timed) return plot("speed-up", "Speed-up", "These rows were checked, but not timed.");
  if (!pairs.length) return plot("speed-up", "Speed-up", "No case matches.");
  const hasPeer = Boolean(line.mean), shown = hasPeer ? line : {};
  const ratioOf = ({ ours, rival }) => (hasPeer ? rival?.time_us / ours.time_us : ours.time_us / ours.floor_us);
  const bars = pairs.map((pair) => ({ ...pair, ratio: Number.isFinite(ratioOf(pair)) ? ratioOf(pair) : 0 }));
  bars.sort((a, b) => !a.ratio - !b.ratio || (hasPeer ? b.ratio - a.ratio : a.ratio - b.ratio));
  const title = hasPeer ? `Speed-up over ${line.against}` : "Time over the floor";
  const wins = bars.filter((bar) => bar.ratio > 1).length, timed = bars.filter((bar) => bar.ratio).length;
  const overall = `geometric mean of all ${figure(line.mean ?? 0)}`;
  const tally = `convkit is faster in ${count(wins)} of the ${counted(timed, "case")} here that both ran`;
  const hint = hasPeer
    ? `${[tally, overall, ...line.remarks].join("; ")}.`
    : "No peer has a time for these cases, so each stands against its roofline floor. Lower is better.";
  const colour = (bar) => (hasPeer && bar.ratio < 1 ? ORANGE : BLUE);
  if (bars.length <= MAX_NAMED_CASES) drawRatioBars(title, hint, bars, shown, colour);
  else drawRatioCurve(title, hint, bars, colour);
}

// A floor gives away the rate that bounds its case. Beyond the cases the roof is unknown, so it ends with them.
function roofTrace(rows, place, rearranges) {
  const atFloor = (row, rate) => (rate * row.time_us) / row.floor_us;
  const roof = { name: "at the floor", hoverinfo: "skip", line: { color: GREY, width: 2 } };
  const xs = rows.map((row) => place(row)[0]), ends = [least(xs), most(xs)];
  if (rearranges || ends[1] < 1.05 * ends[0]) {
    const y = rows.map((row) => atFloor(row, place(row)[1]));
    return { ...roof, mode: "markers", x: xs, y, marker: { symbol: "line-ew-open", size: 14, color: GREY } };
  }
  const peak = most(rows.map((row) => atFloor(row, row.tflops)));
  const slope = most(rows.map((row) => atFloor(row, row.gb_per_s))) / 1e3;
  const x = [ends[0], Math.min(Math.max(peak / slope, ends[0]), ends[1]), ends[1]];
  return { ...roof, mode: "lines", x, y: x.map((at) => Math.min(peak, slope * at)) };
}

function logAxis(text, values) {
  const range = [Math.log10(least(values)) - 0.15, Math.log10(most(values)) + 0.15];
  const decades = range[1] - range[0], dtick = decades > (isNarrow() ? 2.5 : 4) ? 1 : decades > 0.8 ? "D2" : "D1";
  return { type: "log", title: { text }, range, dtick, tickformat: ",~r" };
}

function drawRoofline(section, line, pairs) {
  const place = (row) =>
    section.rearranges ? [(row.gb_per_s * row.time_us) / 1e3, row.gb_per_s] : [(1e3 * row.tflops) / row.gb_per_s, row.tflops];
  const isPlaced = (row) => row?.time_us && row.floor_us && row.gb_per_s && place(row)[1];
  const [ours, rivals] = ["ours", "rival"].map((side) => pairs.map((pair) => pair[side]).filter(isPlaced));
  if (!ours.length && !rivals.length) return plot("roofline", "Roofline", "None of these rows has a time.");
  const points = (rows, name, marker) => ({
    mode: "markers",
    name: literal(name),
    x: rows.map((row) => place(row)[0]),
    y: rows.map((row) => place(row)[1]),
    marker: { size: pairs.length > MAX_NAMED_CASES ? 5 : 9, opacity: 0.8, ...marker },
    hovertext: rows.map((row) => tooltip(row)),
  });
  const traces = [
    roofTrace([...ours, ...rivals], place, section.rearranges),
    points(rivals, line.peer ?? "", { color: ORANGE, symbol: "diamond" }),
    points(ours, "convkit", { color: BLUE }),
  ];
  const rate = /^[iu]\d/.test(pairs[0].ours.type) ? "Tops" : "TFLOP/s";
  const hint = section.rearranges
    ? "There is no arithmetic here, so this is bandwidth by size. A grey dash is a case at its floor."
    : "Grey is a case at its floor: memory bounds it on the slope, and arithmetic on the flat. " +
      "A case can rise above it by staying in a cache, or by skipping operations.";
  plot("roofline", "Roofline", hint, traces, {
    height: isNarrow() ? 360 : 460,
    showlegend: true,
    legend: { orientation: "h", y: 1, yanchor: "bottom", traceorder: "reversed" },
    xaxis: logAxis(section.rearranges ? "MB moved" : "operations per byte", traces.flatMap((trace) => trace.x)),
    yaxis: logAxis(section.rearranges ? "GB/s" : rate, traces.flatMap((trace) => trace.y)),
  });
}

// Of several rows for one cell, a fault shows before all, and then the fastest.
function heatGrid(section, rows) {
  const byKernel = section.lines.some((line) => line.algorithm.endsWith(":all"));
  const globs = section.lines.filter((line) => /:(?!all$)/.test(line.algorithm));
  const labels = new Map(globs.flatMap((line) => line.pairs.map(([ours]) => [ours, line.algorithm])));
  const hasAlgorithms = rows.some((row) => row.library === "convkit" && row.algorithm !== rows[0].algorithm);
  const rank = (row) => (isFault(row) ? -1 : row.status === "ok" ? (row.time_us ?? 0) : Infinity);
  const cases = new Map(), columns = new Set();
  for (const row of [...rows.filter((row) => row.library === "convkit"), ...rows.filter((row) => row.library !== "convkit")]) {
    const label = labels.get(row.number), kernel = byKernel && !label && row.library === "convkit" && row.kernel;
    const words = kernel ? [hasAlgorithms && row.algorithm, kernel] : [row.library, label ?? row.algorithm];
    const column = [...words, section.mixes_layouts && row.layout].filter(Boolean).join(" ");
    const key = `${row.name}\n${row.shape}`, cells = cases.get(key) ?? new Map();
    if (!cells.has(column) || rank(row) < rank(cells.get(column))) cells.set(column, row);
    cases.set(key, cells);
    columns.add(column);
  }
  return { columns: [...columns], grid: [...cases.values()].map((cells) => [...columns].map((column) => cells.get(column))) };
}

// Among thousands of cases a cell is thinner than a pixel.
function faultMarks(grid) {
  const marks = grid.flatMap((cells, y) => cells.flatMap((row, x) => (row && isFault(row) ? [{ x, y, row }] : [])));
  return {
    mode: "markers",
    x: marks.map((mark) => mark.x),
    y: marks.map((mark) => mark.y),
    marker: { color: RED, symbol: "x", size: 10 },
    hovertext: marks.map((mark) => tooltip(mark.row)),
  };
}

function drawHeatMap(section, rows) {
  const title = "Cases by algorithm";
  if (!rows.length) return plot("heat-map", title, "No case matches.");
  const { columns, grid } = heatGrid(section, rows), isNamed = grid.length <= MAX_NAMED_CASES;
  const bests = grid.map((cells) => least(cells.map((row) => row?.time_us ?? Infinity)));
  const overGrid = (value) => grid.map((cells, i) => cells.map((row) => (row ? value(row, bests[i]) : null)));
  const layer = (shade, text, style) => ({
    type: "heatmap",
    z: overGrid(shade),
    text: overGrid((row, best) => (shade(row, best) === null ? "" : text(row))).map((cells) => cells.map((cell) => cell ?? "")),
    texttemplate: isNamed ? "%{text}" : "",
    textfont: { size: 11 },
    hovertext: overGrid((row) => tooltip(row)),
    hoverongaps: false,
    showscale: false,
    xgap: 2,
    ygap: isNamed ? 2 : 0,
    zmin: 0,
    zmax: 1,
    ...style,
  });
  const shade = (row, best) => (row.time_us ? Math.log2(row.time_us / best) / 3 : Math.min(row.error ?? 0, 1));
  const passed = layer(
    (row, best) => (row.status === "ok" ? shade(row, best) : null),
    (row) => (isBlank(row.time_us ?? row.error) ? "ok" : figure(row.time_us ?? row.error)),
    { textfont: { size: 11, color: "#10181f" }, colorscale: [[0, "#5ba3e0"], [0.1, "#a3cbee"], [0.4, "#d8e9f7"], [1, "#f6f8fa"]] },
  );
  const others = layer(
    (row) => (row.status === "ok" ? null : Number(isFault(row))),
    (row) => row.status,
    { colorscale: [[0, AMBER], [1, RED]] },
  );
  const hint = [
    section.is_timed
      ? "Times in µs. Dark blue is the fastest for its case, and the palest takes 8 times as long or more."
      : "The worst error over its bound. Dark blue is exact, and the palest is at the bound.",
    "Yellow is unsupported, and red is wrong or failed.",
    isNamed ? "" : `Narrow the cases to ${MAX_NAMED_CASES} to see their names.`,
  ];
  const names = grid.map((cells) => cells.find(Boolean).name), room = document.getElementById("charts").clientWidth;
  const labels = 30 + 7 * most(names.map((name) => (isNamed ? shorten(name).length : 4)));
  const cell = Math.min(180, Math.max(78, (room - labels - 110) / columns.length));
  const longestWord = most(columns.flatMap((column) => column.split(" ").map((word) => word.length)));
  const slants = 7 * longestWord > cell, top = slants ? 40 + 4.5 * Math.min(longestWord + 8, 48) : 70;
  const ticktext = columns.map((column) => literal(shorten(column, 48)).replaceAll(" ", slants ? " " : "<br>"));
  const traces = [passed, others].filter((trace) => trace.z.some((cells) => cells.some((value) => value !== null)));
  if (!isNamed) traces.push(faultMarks(grid));
  plot("heat-map", title, hint.join(" "), traces, {
    width: labels + cell * columns.length + (slants ? 110 : 10),
    height: top + 10 + (isNamed ? 21 * grid.length : 700),
    margin: { l: labels, r: slants ? 110 : 10, t: top, b: 10 },
    xaxis: { tickvals: columns.map((_, i) => i), ticktext, side: "top", tickangle: slants ? -35 : 0, showgrid: false, ticks: "" },
    yaxis: { ...(isNamed ? namedAxis(names) : { autorange: "reversed", showgrid: false }), ticks: "" },
  });
}
