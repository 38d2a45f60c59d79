// The report's page.

function verdictShareTile(kernels) {
  const total = sum(kernels, (kernel) => kernel.total_ns);
  const share = (verdict) =>
    (100 * sum(kernels, (kernel) => (kernel.verdict === verdict ? kernel.total_ns : 0))) / total;
  const parts = [...VERDICTS, null]
    .map((verdict) => [share(verdict), verdict ?? "none"])
    .filter(([pct]) => pct > 0);
  const key = ([pct, tone]) =>
    element(`span.${tone}`, `${tone === "none" ? "no verdict" : tone} ${pct.toFixed(0)}%`);
  return element(
    "div.card.tile",
    element("span.faint", "Time by verdict"),
    bar(...parts),
    element("small.legend", parts.map(key)),
  );
}

function reportTiles(report) {
  const traced = report.devices.map((device) => device.activity).filter((activity) => activity?.span_ns > 0);
  const span = sum(traced, (activity) => activity.span_ns);
  const busy = sum(traced, (activity) => activity.busy_ns);
  const recoverable =
    report.recoverable_ns != null && report.total_ns > 0
      ? (100 * report.recoverable_ns) / report.total_ns
      : null;
  return element(
    "div.tiles",
    span > 0
      ? tile("GPU busy", percentText((100 * busy) / span), `idle for ${timeText(span - busy)}`)
      : tile("GPU busy", DASH, "not traced"),
    tile("Kernel time", timeText(report.total_ns), "of all launches in scope"),
    tile(
      "Recoverable",
      timeText(report.recoverable_ns),
      recoverable == null ? "needs counters" : `up to ${percentText(recoverable)} of kernel time`,
      "accent",
    ),
    verdictShareTile(report.kernels),
  );
}

function firstStepCard(report, open) {
  const step = report.first_step;
  if (!step) return null;
  const kernel = report.kernels[step.kernel];
  const node = card("Do first", null, element("p", step.text));
  if (kernel)
    node.firstChild.append(element("button.name", { onclick: () => open(kernel) }, kernel.short_name));
  node.classList.add("toned", "accent");
  return node;
}

// For kernels, graphs and ranges alike.
const SOL_COLUMNS = [
  figureColumn("Recoverable", (row) => row.recoverable_ns, timeText),
  ...["Compute", "Memory"].map((title) => {
    const tone = title.toLowerCase();
    const key = (row) => row[`${tone}_pct`];
    return { title, key, cell: (row) => meter(key(row), tone, solText(key(row), row.exact)) };
  }),
  { title: "Verdict", ascending: true, key: (row) => row.verdict, cell: (row) => verdictBadge(row.verdict) },
];

// Without counters, as in trace mode, those columns would hold only dashes.
const hasFigures = (rows) => rows.some((row) => row.compute_pct != null || row.memory_pct != null);

function kernelColumns(report) {
  const about = (kernel) =>
    phrases(
      kernel.launch_id != null && `launch ${kernel.launch_id}`,
      launchTimeText(kernel),
      shapeText(kernel),
      report.devices.length > 1 && kernel.device != null && `GPU ${kernel.device}`,
      kernel.kind === "communication" && "communication",
      ...kernel.signals,
    );
  const subject = (kernel) => [element("button.name", kernel.short_name), element("small", about(kernel))];
  const limiter = {
    title: "Limiter",
    ascending: true,
    key: (kernel) => kernel.limiter,
    // Under a latency verdict no unit is saturated, so the busiest is not what holds the kernel back.
    cell: (kernel) =>
      kernel.verdict === "latency"
        ? ["waiting", element("small", phrases(kernel.level, kernel.limiter && `busiest: ${kernel.limiter}`))]
        : [kernel.limiter ?? DASH, element("small", kernel.level)],
  };
  const occupancy = {
    title: "Theoretical occupancy",
    key: (kernel) => kernel.occupancy?.theoretical_pct,
    cell: (kernel) => meter(kernel.occupancy?.theoretical_pct, "accent"),
  };
  return [
    {
      title: "Kernel",
      kind: "subject",
      ascending: true,
      key: (kernel) => kernel.short_name.toLowerCase(),
      cell: subject,
    },
    figureColumn("Time", (kernel) => kernel.total_ns, timeText),
    figureColumn("Share", (kernel) => kernel.time_share_pct, percentText),
    ...(hasFigures([...report.kernels, ...report.graphs]) ? [...SOL_COLUMNS, limiter] : [occupancy]),
  ];
}

// The ranking, and the charts that follow its search.
function kernelCards(report, open) {
  let shown = report.kernels;
  const scatter = report.kernels.some((kernel) => kernel.verdict) && solChart(() => shown, open);
  const roofline = rooflineCard(report, () => shown, open);
  const table = searchableTable({
    columns: kernelColumns(report),
    rows: report.kernels,
    noun: "kernel",
    textOf: (kernel) =>
      phrases(kernel.short_name, kernel.demangled, kernel.verdict, kernel.limiter, ...kernel.signals),
    categories: {
      "": "Any verdict",
      ...Object.fromEntries(VERDICTS.map((verdict) => [verdict, verdict])),
      none: "no verdict",
    },
    categoryOf: (kernel) => kernel.verdict ?? "none",
    onOpen: open,
    onFilter(kept) {
      shown = kept;
      for (const chart of [scatter, roofline]) chart.redraw?.();
    },
  });
  const bounded = report.kernels.some((kernel) => kernel.verdict && !kernel.exact);
  const ranking = card(
    "Kernels",
    phrases(
      hasFigures(report.kernels) ? "By recoverable time" : "By time",
      "click one to open it",
      bounded && "≥ marks a lower bound",
    ),
    table,
  );
  ranking.id = "ranking";
  const plot = scatter.node ?? element("p.faint", "No kernel has both figures. The notes say why.");
  const hint = phrases("Area follows time", bounded && "a triangle is a lower bound");
  return [ranking, element("div.pair", card("Compute against memory", hint, plot), roofline.node)];
}

function rangesCard(ranges) {
  if (!ranges.some((range) => range.name)) return null;
  const subject = ({ path, name }) => {
    const parents = name && path.slice(0, -name.length);
    return element("span.name", element("span.faint", parents), name || path);
  };
  const columns = [
    { title: "Range", kind: "subject", ascending: true, key: (range) => range.path, cell: subject },
    {
      title: "Time",
      key: (range) => range.total_ns,
      cell: (range) => wideMeter(range.time_share_pct, "accent", timeText(range.total_ns)),
    },
    figureColumn("Share", (range) => range.time_share_pct, percentText),
    figureColumn("Launches", (range) => range.launches, exactText),
    ...(hasFigures(ranges) ? SOL_COLUMNS : []),
  ];
  const table = searchableTable({ columns, rows: ranges, noun: "range", textOf: (range) => range.path });
  return card("Time by NVTX range", hasFigures(ranges) && "Compute and memory are weighted by time", table);
}

const textColumn = (title, key) => ({ title, key, ascending: true, cell: (row) => key(row) ?? DASH });
const tableCard = (title, hint, columns, rows, onOpen) =>
  rows.length > 0 && card(title, hint, plainTable(columns, rows, onOpen));

function devicesCard(devices) {
  const time = (title, field) => figureColumn(title, (device) => device.activity[field], timeText);
  const columns = [
    textColumn("GPU", (device) => `${devices.indexOf(device)}: ${phrases(device.name, device.host)}`),
    {
      title: "Busy",
      key: (device) => device.activity.busy_pct,
      cell: (device) => wideMeter(device.activity.busy_pct, "balanced"),
    },
    time("Kernels", "kernel_ns"),
    time("Of which communication", "communication_ns"),
    time("Copies", "copy_ns"),
    time("Memsets", "memset_ns"),
    figureColumn("Idle", (device) => device.activity.span_ns - device.activity.busy_ns, timeText),
  ];
  return tableCard(
    "GPU time",
    null,
    columns,
    devices.filter((device) => device.activity),
  );
}

function ranksCard(ranks) {
  const columns = [
    textColumn("Rank", (rank) => rank.rank),
    textColumn("Host", (rank) => rank.host),
    figureColumn("Computing", (rank) => rank.compute_ns, timeText),
    figureColumn("Communicating", (rank) => rank.communication_ns, timeText),
    figureColumn("Skew", (rank) => rank.skew_pct, changeText),
  ];
  return (
    ranks.length > 1 && tableCard("Ranks", "Skew is computing time against the median rank's", columns, ranks)
  );
}

function processesCard(processes) {
  const columns = [
    textColumn("Process", (process) =>
      phrases(
        process.pid,
        process.host,
        process.rank != null && `rank ${process.rank}`,
        !process.complete && "incomplete",
      ),
    ),
    textColumn("Mode", (process) => process.mode),
    figureColumn("Ran for", (process) => process.wall_ns, timeText),
    figureColumn("Cost of measuring", (process) => process.pause_ns, timeText),
    figureColumn("Longest pause", (process) => process.longest_pause_ns, timeText),
    figureColumn("Lost", (process) => process.lost_timings + process.launches_past_limits, exactText),
    figureColumn(
      "Peak device memory",
      (process) => process.peak_device_bytes,
      (bytes) => scaledText(bytes, "B"),
    ),
  ];
  return tableCard(
    "Processes",
    null,
    columns,
    processes.filter((process) => process.mode),
  );
}

function skippedCard(skipped) {
  const columns = [
    { title: "Kernel", cell: (row) => element("span.name", row.name) },
    textColumn("Reason", (row) => row.reason),
    figureColumn("Launches", (row) => row.launches, exactText),
  ];
  return tableCard("Skipped", "Left out of the ranking", columns, skipped);
}

function reportView(report) {
  const open = (kernel) => openKernel(kernel, report);
  const run = [
    devicesCard(report.devices),
    ranksCard(report.ranks),
    processesCard(report.processes),
    skippedCard(report.skipped),
  ];
  if (report.kernels.length === 0) {
    return [noteCard("No kernels to report", report.notes, "latency") ?? card("No kernels to report"), run];
  }
  const byRange = report.group_by === "range";
  return [
    reportTiles(report),
    firstStepCard(report, open),
    byRange && rangesCard(report.ranges),
    kernelCards(report, open),
    report.findings.length > 0 && card("Findings about the run", null, report.findings.map(findingBlock)),
    !byRange && rangesCard(report.ranges),
    tableCard(
      "CUDA graphs as a whole",
      "Their time is that of their kernels",
      kernelColumns(report),
      report.graphs,
      open,
    ),
    run,
    noteCard("Notes", report.notes),
  ];
}
