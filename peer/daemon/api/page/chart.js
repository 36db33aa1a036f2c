// The line chart. Points are evenly spaced, so the distant past, which has few, is compressed.

const MARGIN = { left: 52, right: 8, top: 8, bottom: 22 };

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function duration(seconds) {
  const [size, unit] =
    [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${+(seconds / size).toFixed(seconds < 10 * size ? 1 : 0)} ${unit}`;
}

// The round step that reaches the largest value in four.
function gridStep(largest) {
  const power = 10 ** Math.floor(Math.log10(largest / 4));
  return power * [1, 2, 2.5, 5, 10].find((factor) => 4 * factor * power >= largest);
}

function drawChart(svg, points, series, format) {
  const { width, height } = svg.getBoundingClientRect();
  const values = series.flatMap(({ key }) => points.map((point) => point[key] ?? 0));
  const step = gridStep(Math.max(...values, 0) || 1);
  const last = points.length - 1;
  const x = (i) => MARGIN.left + ((width - MARGIN.left - MARGIN.right) * i) / (last || 1);
  const y = (v) => MARGIN.top + (height - MARGIN.top - MARGIN.bottom) * (1 - v / (4 * step));

  const grid = [0, 1, 2, 3, 4].flatMap((n) => [
    shape("line", { x1: x(0), x2: width - MARGIN.right, y1: y(n * step), y2: y(n * step) }),
    shape("text", { x: x(0) - 8, y: y(n * step) + 4, "text-anchor": "end" }, format(n * step)),
  ]);
  const ticks = new Set([0, 1, 2, 3, 4].map((n) => Math.round((n * last) / 4)));
  const times = [...ticks].map((i) => {
    const anchor = i === 0 ? "start" : i === last ? "end" : "middle";
    const place = { x: x(i), y: height - 4, "text-anchor": anchor };
    return shape("text", place, duration(points[i].seconds));
  });
  const lines = series.map(({ key, style }) => {
    const corners = points.map((point, i) => (point[key] == null ? "" : [x(i), y(point[key])]));
    return shape("polyline", { class: style, points: corners.join(" ") });
  });
  svg.replaceChildren(...grid, ...times, ...lines);
}
