// Polls the node and fills the page in. Whatever the node sends is only ever set as text.

const POLL_MILLISECONDS = 1000;
const MAX_POINTS = 480;
const MAX_FIELDS = 100;
const LOSSES = { error: "error", rmse: "RMSE", inertia: "inertia" };
const HINTS = { boolean: "true or false", date: "2024-01-31", sparse: '{"6": 0.5, "15": 1}' };

const $ = (id) => document.getElementById(id);
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const whole = formatter({ maximumFractionDigits: 0 });
const precise = formatter({ maximumSignificantDigits: 6 });

const FIGURES = {
  rows: ["Rows", whole],
  error: ["Error", percent],
  majority_error: ["The majority's error", percent],
  log_loss: ["Log loss", compact],
  auc: ["AUC", compact],
  rmse: ["RMSE", compact],
  mean_rmse: ["The mean's RMSE", compact],
};

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), 4);
  return `${compact(count / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

async function ask(path, options) {
  const response = await fetch(path, { signal: AbortSignal.timeout(10_000), ...options });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

// The losses that the node has, or else its agreement, and how to write their values.
function seriesOf(points) {
  for (const [loss, name] of Object.entries(LOSSES)) {
    const series = [
      { key: `test_voted_${loss}`, name: `Test ${name}, voted`, style: "voted" },
      { key: `test_${loss}`, name: `Test ${name}, current model`, style: "current" },
      { key: `prequential_${loss}`, name: `Test-then-train ${name}`, style: "samples" },
    ].filter(({ key }) => points.some((point) => key in point));
    if (series.length) return [series, loss === "error" ? percent : compact, ""];
  }
  const note = "How alike arriving models and this node's are. Give it --test FILE to see errors.";
  return [[{ key: "agreement", name: "Agreement", style: "voted" }], percent, note];
}

function showCurve(points) {
  const [series, format, note] = seriesOf(points);
  const latest = points.at(-1)[series[0].key];
  $("lead-name").textContent = series[0].name;
  $("lead").textContent = latest == null ? "–" : format(latest);
  $("curve-note").textContent = note;
  $("legend").replaceChildren(...series.map((s) => element("li", { className: s.style }, s.name)));
  drawChart($("chart"), points, series, format);
}

function showTraffic(traffic, before, seconds) {
  const rows = Object.entries({ out: "Sent", in: "Received" }).map(([direction, name]) => {
    const now = traffic[direction];
    const rate = (key, format) =>
      before ? format((now[key] - before[direction][key]) / seconds) : "–";
    const cells = [name, rate("messages", compact), rate("bytes", bytes)];
    cells.push(whole(now.messages), bytes(now.bytes));
    return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  });
  $("traffic").replaceChildren(...rows);
}

function showState(text, style) {
  if ($("state").textContent === text) return; // Or a screen reader says it every second.
  Object.assign($("state"), { textContent: text, className: style });
}

function showStatus(status) {
  document.title = `${status.cluster} · gossiplearn`;
  $("cluster").textContent = status.cluster;
  const gossip = status.dials_only ? "only dials out" : `gossip at ${status.address}`;
  $("identity").textContent = `Node ${status.member ?? status.id} · ${status.learner} · ${gossip}`;
  $("age").textContent = whole(status.model_age);
  $("queue").textContent = status.queue;
  $("peer-count").textContent = status.peers;
  const addresses = status.view.toSorted((a, b) => a.localeCompare(b, "en", { numeric: true }));
  $("peers").replaceChildren(...addresses.map((address) => element("li", {}, address)));
  showState(...(status.ready ? ["Ready", "ready"] : [status.queue ? "Learning" : "Waiting for a model", ""]));
  showQuality(status);
}

function showQuality({ quality, waiting, site_disagrees }) {
  const { recall = {}, ...figures } = quality ?? {};
  const lines = Object.entries(FIGURES)
    .filter(([key]) => key in figures)
    .map(([key, [name, format]]) => [name, format(figures[key])]);
  const worst = Object.entries(recall).toSorted((a, b) => a[1] - b[1]).slice(0, 10);
  lines.push(...worst.map(([label, share]) => [`Recall of ${label}`, percent(share)]));
  const row = (cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  $("quality").replaceChildren(...lines.map(row));
  const disagrees = site_disagrees && "The shared model is far worse on this site's own rows.";
  $("quality-note").textContent = waiting || disagrees || (quality ? "" : "Not known.");
}

// One field a column, or one line of CSV if there are too many. Returns what reads the row.
function buildForm(columns) {
  const labelled = (name, control) => element("label", {}, element("bdi", {}, name), control);
  if (columns.length > MAX_FIELDS) {
    const line = element("textarea", { rows: 5 });
    $("fields").replaceChildren(labelled(`${columns.length} values, with commas between`, line));
    return () => line.value.split(",");
  }
  const controls = columns.map(({ kind }) =>
    element(["text", "sparse"].includes(kind) ? "textarea" : "input", {
      placeholder: HINTS[kind] ?? kind,
    }),
  );
  $("fields").replaceChildren(...columns.map(({ name }, i) => labelled(name, controls[i])));
  return () => {
    const values = controls.map(({ value }, i) =>
      columns[i].kind === "sparse" ? JSON.parse(value || "{}") : value,
    );
    return columns.length === 1 && columns[0].kind === "sparse" ? values[0] : values;
  };
}

function wordsFor(answer) {
  if ("value" in answer) return [precise(answer.value), `mean of ${answer.models} models`];
  if ("cluster" in answer) return [`Cluster ${answer.cluster}`, `${precise(answer.distance)} away`];
  const votes = `${percent(answer.votes)} of ${answer.models} models agree`;
  return [String(answer.label), `${percent(answer.confidence)} sure; ${votes}`];
}

function showReasons(explanation) {
  const towards = "class" in explanation ? `Effect for ${explanation.class}` : "Effect";
  const line = (tag, cells) =>
    element("tr", {}, ...cells.map((cell) => element(tag, {}, element("bdi", {}, cell))));
  const lines = explanation.reasons.map(({ column, value, effect }) =>
    line("td", [column, String(value ?? ""), compact(effect)]),
  );
  const head = element("thead", {}, line("th", ["", "Value", towards]));
  $("reasons").replaceChildren(head, element("tbody", {}, ...lines));
}

async function predict(readRow) {
  $("probabilities").replaceChildren();
  $("reasons").replaceChildren();
  try {
    const question = { method: "POST", body: JSON.stringify({ x: readRow() }) };
    // A row may be too long to explain, and still has an answer.
    const answer = await ask("predict?explain=true", question).catch(() => ask("predict", question));
    if (answer.explanation) showReasons(answer.explanation);
    const [result, support] = wordsFor(answer);
    $("answer").className = "";
    $("answer").replaceChildren(element("b", {}, result), element("span", {}, support));
    const likeliest = Object.entries(answer.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
    for (const [label, value] of likeliest.slice(0, 5)) {
      const bar = [element("progress", { value }), element("span", {}, percent(value))];
      $("probabilities").append(element("div", {}, element("bdi", {}, label), ...bar));
    }
  } catch (error) {
    Object.assign($("answer"), { className: "failed", textContent: error.message });
  }
}

let readRow, points, previous;

async function poll() {
  const [status, history] = await Promise.all([ask("status"), ask("history")]);
  const now = history.points.at(-1);
  if (!previous || now.seconds < previous.seconds) {
    // The first answer since the node, or the page, started.
    [points, previous] = [history.points, null];
    readRow = buildForm((await ask("columns")).columns);
  } else {
    points.push(now);
  }
  if (points.length > MAX_POINTS) points = points.filter((_, i) => i % 2 || i > MAX_POINTS / 2);
  showStatus(status);
  showCurve(points);
  showTraffic(status.traffic, previous?.traffic, now.seconds - previous?.seconds);
  previous = { seconds: now.seconds, traffic: status.traffic };
}

$("form").addEventListener("submit", (event) => {
  event.preventDefault();
  predict(readRow);
});

for (;;) {
  if (!document.hidden) await poll().catch(() => showState("No answer from the node", "failed"));
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
