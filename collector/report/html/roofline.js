// The log-log roofline: one roof for each precision, at one memory level of one GPU.

const PRECISION_TONES = { fp64: "latency", fp32: "memory", fp16: "balanced", tensor: "compute" };

const decadeBelow = (values) => 10 ** Math.floor(Math.log10(values.reduce((a, b) => Math.min(a, b)) / 1.5));
const decadeAbove = (values) => 10 ** Math.ceil(Math.log10(values.reduce((a, b) => Math.max(a, b)) * 1.5));
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

// Every kernel's points that a logarithmic axis can hold, each with the name of the chart it is on.
function rooflinePoints(kernels, severalGpus) {
  const drawable = (point) =>
    [point.intensity, point.achieved_per_second, point.peak_per_second, point.peak_bytes_per_second].every(
      (value) => value > 0,
    );
  return kernels.flatMap((kernel) =>
    kernel.roofline.filter(drawable).map((point) => {
      const gpu = severalGpus && kernel.device != null ? `, GPU ${kernel.device}` : "";
      return { ...point, kernel, chart: point.level + gpu };
    }),
  );
}

// Peaks follow the clock at which each kernel ran, so the roof drawn is the median one.
function roofOf(precision, points) {
  const peak = median(points.map((point) => point.peak_per_second));
  const bandwidth = median(points.map((point) => point.peak_bytes_per_second));
  return {
    precision,
    points,
    peak,
    bandwidth,
    ridge: peak / bandwidth,
    tone: PRECISION_TONES[precision] ?? "none",
  };
}

function roofDataset({ precision, peak, bandwidth, ridge, tone }, [left, right]) {
  return {
    label: `${precision}: ${scaledText(peak, "op/s")}`,
    data: [
      { x: left, y: left * bandwidth },
      { x: ridge, y: peak },
      { x: right, y: peak },
    ],
    showLine: true,
    pointRadius: 0,
    pointHitRadius: 0,
    borderWidth: 2,
    borderColor: colour(tone),
    backgroundColor: colour(tone),
  };
}

function rooflineBubble(point, onOpen) {
  return {
    x: point.intensity,
    y: point.achieved_per_second,
    _custom: bubbleRadius(point.kernel),
    lines: () => [
      point.kernel.short_name,
      `${point.precision}: ${scaledText(point.achieved_per_second, "op/s")} at ${numberText(point.intensity)} op/byte`,
      `${percentText(point.pct_of_roof)} of the ${point.side} roof`,
    ],
    open: () => onOpen(point.kernel),
  };
}

function logarithmicAxis(text, [min, max], write) {
  const afterBuildTicks = (axis) => {
    const decades = Math.round(Math.log10(max / min));
    axis.ticks = Array.from({ length: decades + 1 }, (_, decade) => ({ value: min * 10 ** decade }));
  };
  return {
    type: "logarithmic",
    min,
    max,
    afterBuildTicks,
    title: { display: true, text },
    ticks: { callback: write },
  };
}

// The roofs and axes come from all of `points`, so that they hold still while the reader searches.
function rooflineConfiguration(points, shown, onOpen) {
  const precisions = [...new Set(points.map((point) => point.precision))];
  const roofs = precisions.map((precision) =>
    roofOf(
      precision,
      points.filter((point) => point.precision === precision),
    ),
  );
  const extent = (values) => [decadeBelow(values), decadeAbove(values)];
  const across = extent([...points.map((point) => point.intensity), ...roofs.map((roof) => roof.ridge)]);
  const up = extent([...points.map((point) => point.achieved_per_second), ...roofs.map((roof) => roof.peak)]);
  const bubblesOf = (roof) => {
    const kept = roof.points.filter((point) => shown.has(point.kernel));
    return bubbles(
      roof.tone,
      kept.map((point) => rooflineBubble(point, onOpen)),
    );
  };
  const bandwidth = scaledText(roofs[0].bandwidth, "B/s");
  return scatterConfiguration({
    datasets: [...roofs.map(bubblesOf), ...roofs.map((roof) => roofDataset(roof, across))],
    scales: {
      x: logarithmicAxis(`Operations per byte of ${points[0].level} (peak ${bandwidth})`, across, (value) =>
        exactText(value),
      ),
      y: logarithmicAxis("Operations per second", up, (value) => scaledText(value, "").replace(/\.0+/, "")),
    },
    legend: {
      align: "end",
      onClick: () => {},
      labels: { boxWidth: 14, boxHeight: 2, filter: (item) => item.text },
    },
  });
}

function rooflineCard(report, shown, onOpen) {
  const points = rooflinePoints(report.kernels, report.devices.length > 1);
  if (points.length === 0) {
    const reason = "No kernel has both operation and byte counts. Record them with --set roofline.";
    return { node: card("Roofline", null, element("p.faint", reason)), redraw() {} };
  }
  // In the order DRAM, L1, L2.
  const charts = [...new Set(points.map((point) => point.chart))].sort();
  const level = chooser("Memory level", Object.fromEntries(charts.map((chart) => [chart, chart])), () =>
    box.redraw(),
  );
  const box = chartBox("Roofline", () =>
    rooflineConfiguration(
      points.filter((point) => point.chart === level.value),
      new Set(shown()),
      onOpen,
    ),
  );
  const node = card("Roofline", "Work done against data moved", box.node);
  if (charts.length > 1) node.firstChild.append(level);
  return { node, redraw: box.redraw };
}
