// Draws each canvas from the description in its data-chart attribute: see page.cpp.
const palette = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333",
                 "#8c564b", "#7b3fbf", "#999933", "#888888", "#b2182b"];
const short = (value) => Number(value.toPrecision(6)).toLocaleString("en", {maximumFractionDigits: 6});

// Confidence intervals, and the level that the chart is judged against.
const marks = {
  id: "marks",
  afterDatasetsDraw(chart, _, {level}) {
    const {ctx, data, scales: {x, y}, chartArea: area} = chart;
    ctx.save();
    data.datasets.forEach((set, index) => {
      ctx.strokeStyle = set.borderColor;
      if (!chart.isDatasetVisible(index)) return;
      for (const point of set.data.filter((one) => one.spread > 0)) {
        const at = x.getPixelForValue(point.x);
        const [top, bottom] = [1, -1].map((sign) => Math.min(
            area.bottom, Math.max(area.top, y.getPixelForValue(point.y + sign * point.spread))));
        ctx.stroke(new Path2D(`M${at - 4} ${top}h8m-4 0V${bottom}m-4 0h8`));
      }
    });
    if (Number.isFinite(level)) {
      ctx.strokeStyle = "#666";
      ctx.setLineDash([6, 4]);
      ctx.stroke(new Path2D(`M${area.left} ${y.getPixelForValue(level)}H${area.right}`));
    }
    ctx.restore();
  },
};

// Ticks on the values that were measured, or on powers of two or ten if those are too many.
function logTicks(values) {
  const measured = [...new Set(values.filter((value) => value > 0))].sort((a, b) => a - b);
  const [least, most] = [measured[0], measured.at(-1)];
  let ticks = measured;
  if (measured.length > 12) {
    const base = most / least > 4096 ? 10 : 2;
    ticks = [];
    for (let power = Math.ceil(Math.log(least) / Math.log(base)); base ** power <= most; ++power) {
      ticks.push(base ** power);
    }
  }
  return (scale) => { scale.ticks = ticks.map((value) => ({value})); };
}

function axis(label, logarithmic) {
  return {type: logarithmic ? "logarithmic" : "linear", title: {display: true, text: label},
          grid: {color: "#eceff3"}, ticks: {callback: short, maxRotation: 0}};
}

for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
  const spec = JSON.parse(canvas.dataset.chart);
  const datasets = spec.series.map((series, index) => {
    const colour = palette[(series.colour ?? index) % palette.length];
    return {label: series.name, data: series.points.map(([x, y, spread]) => ({x, y, spread})),
            borderColor: colour, backgroundColor: colour, borderWidth: 2,
            showLine: series.style !== "points", stepped: series.style === "steps" && "before",
            pointRadius: series.style === "steps" || series.points.length > 64 ? 0 : 3,
            pointHitRadius: 6};
  });
  for (const set of datasets.filter((one) => !one.showLine)) set.pointRadius = 3;
  const x = axis(spec.x, spec.log_x);
  if (spec.log_x) {
    const xs = datasets.flatMap((set) => set.data.map((point) => point.x)).filter((at) => at > 0);
    x.afterBuildTicks = logTicks(xs);
    x.min = xs.reduce((a, b) => Math.min(a, b), Infinity) / 1.1;
    x.max = xs.reduce((a, b) => Math.max(a, b), 0) * 1.1;
  }
  const y = {...axis(spec.y, spec.log_y), beginAtZero: !spec.log_y, suggestedMax: spec.level};
  const label = ({dataset, raw}) => `${dataset.label} (${short(raw.x)}): ${short(raw.y)}` +
                                    (raw.spread > 0 ? ` ± ${short(raw.spread)}` : "");
  new Chart(canvas, {
    type: "scatter", data: {datasets}, plugins: [marks],
    options: {animation: false, maintainAspectRatio: false, scales: {x, y},
              plugins: {title: {display: true, text: spec.title, font: {size: 14}},
                        tooltip: {callbacks: {label}},
                        legend: {position: "bottom",
                                 labels: {boxWidth: 12, filter: (item) => item.text !== ""}},
                        marks: {level: spec.level}}},
  });
  canvas.dataset.drawn = datasets.reduce((sum, set) => sum + set.data.length, 0);
}

for (const canvas of document.querySelectorAll("canvas[data-bars]")) {
  const {title, unit, bars} = JSON.parse(canvas.dataset.bars);
  new Chart(canvas, {
    type: "bar",
    data: {labels: bars.map(([name]) => name),
           datasets: [{data: bars.map(([, value]) => value), backgroundColor: palette[0]}]},
    options: {animation: false, maintainAspectRatio: false, indexAxis: "y",
              scales: {x: axis(unit, false), y: {grid: {display: false}, ticks: {autoSkip: false}}},
              plugins: {title: {display: true, text: title, font: {size: 14}},
                        legend: {display: false}}},
  });
  canvas.dataset.drawn = bars.length;
}
