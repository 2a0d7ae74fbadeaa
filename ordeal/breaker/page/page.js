// Draws what the controls select, and plays it.

// The replay's sixty inspection seconds. Each run is fitted into its stage.
const END = 60;
const STAGES = [
  { name: "Candidate", from: 0 },
  { name: "Drill", from: 3, to: 28, run: "drill" },
  { name: "Gate verdict", from: 29 },
  { name: "Production replay", from: 32, to: 57, run: "incident" },
  { name: "Outcome", from: 58 },
];
const [, DRILL, GATE, PRODUCTION, OUTCOME] = STAGES;
const STATE_TONES = { closed: "good", open: "bad", half_open: "warn", cycling: "plain" };
const SIGNS = { good: "✓", bad: "✕", warn: "!" };
const ROUNDING = 1e-9;

let view; // What the controls select.
let time = 0;
let step = 0; // The latest event played. Several can share one moment.
let frame = null;
let lastChanged = null;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const seconds = (value) => `${+value.toFixed(3)} s`;
const share = (at) => (100 * Math.min(at, data.duration)) / data.duration;
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const menus = Object.keys(data.controls);
const chosen = (name) => byId(name).selectedIndex;
const label = (name) => byId(name).selectedOptions[0].text;
const isChanged = (name) => chosen(name) !== data.controls[name].own;
const stateName = (state) => state.replace("_", "-");
const inspectionTime = (stage, at) => stage.from + ((stage.to - stage.from) * at) / data.duration;

function spanning(element, from, to) {
  element.style.left = `${share(from)}%`;
  element.style.width = `${share(to) - share(from)}%`;
  return element;
}

function listEvents() {
  const during = (stage, name) =>
    view[stage.run].moments.map(([at, text, tone]) => ({
      time: inspectionTime(stage, at), when: `${name} ${seconds(at)}`, text, tone,
    }));
  const [word, tone] = view.gate;
  const asked = `The gate says ${word}. It asks that the breaker ${data.limits[chosen("assertions")]}.`;
  return [
    { time: 0, when: "Candidate", text: `The breaker ${view.breaker}.`, tone: "plain" },
    ...during(DRILL, "Drill"),
    { time: GATE.from, when: "Gate verdict", text: asked, tone },
    ...during(PRODUCTION, "Production"),
    { time: OUTCOME.from, when: "Outcome", text: view.headline, tone: view.tone },
  ];
}

function drawCalls(run, tallest) {
  const namespace = "http://www.w3.org/2000/svg"; // A name, which is never fetched.
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", `0 0 ${run.peaks.length} 62`);
  svg.setAttribute("preserveAspectRatio", "none");
  const paths = { through: "", away: "", flight: "" };
  const bar = (x, width, bottom, height) => `M${x} ${bottom}v${-height}h${width}v${height}z`;
  run.peaks.forEach((peak, slice) => {
    const calls = run.permitted[slice] + run.rejected[slice];
    const through = calls && (14 * run.permitted[slice]) / calls;
    if (calls) {
      paths.through += bar(slice + 0.1, 0.6, 15, through);
      paths.away += bar(slice + 0.1, 0.6, 15 - through, (14 - through) * 0.5);
    }
    if (peak) paths.flight += bar(slice, 1, 62, Math.max(1, (40 * peak) / tallest));
  });
  for (const [name, outline] of Object.entries(paths)) {
    const path = svg.appendChild(document.createElementNS(namespace, "path"));
    path.setAttribute("class", name);
    path.setAttribute("d", outline);
  }
  return svg;
}

function drawRun(name, title, tallest) {
  const run = view[name];
  const plot = make("div", "plot", spanning(make("div", "outage"), ...run.outage));
  run.states.forEach(([from, state], index) => {
    const to = run.states[index + 1]?.[0] ?? data.duration;
    const span = make("div", `state o-${STATE_TONES[state]}`, make("span", "", stateName(state)));
    span.title = `${stateName(state)} from ${seconds(from)} to ${seconds(to)}`;
    plot.append(spanning(span, from, to));
  });
  plot.append(drawCalls(run, tallest), make("div", "ahead"));
  ["trip by", "close by"].forEach((limit, index) => {
    const at = run.outage[index] + data.within[index];
    if (at > data.duration) return;
    const mark = plot.appendChild(make("div", "limit", limit));
    mark.style.right = `${100 - share(at)}%`;
  });
  const ticks = data.duration % 6 ? 5 : 6;
  for (let tick = 0; tick <= ticks; tick++) {
    const at = +((data.duration * tick) / ticks).toPrecision(4);
    const mark = plot.appendChild(make("div", tick < ticks ? "tick" : "tick last", seconds(at)));
    mark.style.left = `${share(at)}%`;
  }
  const rows = ["", "Breaker", "Calls", `In flight\n0 to ${tallest}`].map((row) => make("div", "", row));
  const chart = make("div", "chart", make("div", "names", ...rows), plot);
  chart.setAttribute("role", "img");
  chart.setAttribute("aria-label", `${title}. ${run.moments.at(-1)[1]}`);
  const header = make("header", "", make("b", "", `${title}: ${label(name)}`), make("span", "readout"));
  byId(`${name}-run`).replaceChildren(header, chart);
  byId(`${name}-causes`).replaceChildren(...run.causes.map((text) => make("li", "", text)));
}

function heading(scope, ...children) {
  const head = make("th", "", ...children);
  head.scope = scope;
  return head;
}

function drawFigures() {
  const cell = ([text, tone] = ["", "plain"]) => make("td", `o-${tone}`, text);
  const [drill, incident] = [view.drill.column, view.incident.column];
  const names = [...new Set([...drill.keys(), ...incident.keys()])];
  byId("table").tBodies[0].replaceChildren(
    ...names.map((name) => make("tr", "", heading("row", name), cell(drill.get(name)), cell(incident.get(name)))),
    make("tr", "result", heading("row", "Result"), cell(view.gate), cell(view.production)),
  );
  const metrics = [
    ["Gate", view.gate],
    ["Production", view.production],
    ["Incident trips", incident.get("Trips")],
    ["Incident closes", incident.get("Closes")],
    ["Calls into the outage", incident.get("Calls into the outage")],
    ["Most calls in flight", incident.get("Most calls in flight")],
  ];
  byId("metrics").replaceChildren(
    ...metrics.map(([name, [text, tone]]) => make("div", `o-${tone}`, `${name} `, make("b", "", text))),
  );
}

function drawMatrix() {
  const names = data.names[chosen("timeout")].map(capital);
  const rows = view.matrix.map(({ gate, cells }, drill) => {
    const boxes = cells.map(([text, tone], incident) => {
      const box = make("td", `o-status o-${tone}`, text);
      box.dataset.incident = names[incident];
      box.classList.toggle("chosen", drill === chosen("drill") && incident === chosen("incident"));
      box.addEventListener("click", () => choose({ drill, incident }));
      return box;
    });
    return make("tr", "", heading("row", `${names[drill]}: `, make("b", "", gate[0])), ...boxes);
  });
  const heads = ["Drill \\ incident", ...names].map((name) => heading("col", name));
  byId("matrix").tHead.replaceChildren(make("tr", "", ...heads));
  byId("matrix").tBodies[0].replaceChildren(...rows);
  const rest = data.left_out ? ` The text report has ${data.left_out} more of your outages.` : "";
  byId("matrix-key").textContent = view.key + rest;
}

function load() {
  // Where not every combination was computed, the menu that was changed last wins.
  const wanted = () => Object.fromEntries(menus.map((name) => [name, chosen(name)]));
  const kept = data.shaping.includes(lastChanged) ? lastChanged : data.shaping.find(isChanged);
  if (shapeOf(wanted()) < 0) {
    for (const name of data.shaping) if (name !== kept) byId(name).selectedIndex = data.controls[name].own;
  }
  view = judge(wanted());
  const asGiven = !menus.some(isChanged);
  if (asGiven && data.lead) {
    view.cause = `In the model: ${view.headline} ${view.cause}`;
    [view.headline, view.tone] = data.lead;
  }
  for (const name of ["drill", "incident"]) {
    data.names[chosen("timeout")].forEach((text, index) => (byId(name).options[index].text = capital(text)));
  }
  view.events = listEvents();
  byId("verdict").className = `o-verdict o-${view.tone}`;
  byId("sign").textContent = SIGNS[view.tone];
  for (const id of ["headline", "cause", "fragility"]) byId(id).textContent = view[id];
  for (const name of menus) byId(name).classList.toggle("changed", isChanged(name));
  byId("reset").setAttribute("aria-disabled", asGiven);
  byId("given").hidden = !asGiven;
  byId("not-given").hidden = asGiven || !byId("given").querySelector("h2");
  byId("traffic").textContent = `Traffic: ${data.traffic[chosen("timeout")]}.`;
  byId("easily").replaceChildren(...view.easily.map(([text, tone]) => make("li", `o-${tone}`, text)));
  drawMatrix();
  const tallest = Math.max(4, ...view.drill.peaks, ...view.incident.peaks);
  drawRun("drill", "Gate drill", tallest);
  drawRun("incident", "Production incident", tallest);
  drawFigures();
  byId("trace").replaceChildren(
    ...view.events.map((event, index) => {
      const button = make("button", "", make("span", "", `${event.when} `), make("span", "", event.text));
      button.tabIndex = -1; // The keyboard has Next event, and is spared a stop for each row.
      button.addEventListener("click", () => stopAt(event.time, index));
      return make("li", `o-${event.tone}`, button);
    }),
  );
  stopAt(0, 0);
}

function showProgress(items, current, value) {
  [...items].forEach((item, index) => {
    item.classList.toggle("done", index <= current);
    if (index === current) item.setAttribute("aria-current", value);
    else item.removeAttribute("aria-current");
  });
}

function showRunAt(stage, playing) {
  const run = view[stage.run];
  const section = byId(`${stage.run}-run`);
  const part = Math.min(1, Math.max(0, (time - stage.from) / (stage.to - stage.from)));
  const at = Math.round(part * data.duration * 1000) / 1000;
  const slice = Math.min(run.peaks.length - 1, Math.floor(part * run.peaks.length + ROUNDING));
  const sum = (counts) => counts.slice(0, slice + 1).reduce((a, b) => a + b).toLocaleString("en");
  const [, state] = run.states.findLast(([from]) => from <= at);
  section.classList.toggle("playing", playing);
  section.querySelector(".ahead").style.left = `${100 * part}%`;
  section.querySelector(".readout").textContent =
    time < stage.from
      ? "not played yet"
      : `${at.toFixed(1)} s · ${stateName(state)} · up to ${run.peaks[slice]} in flight · ` +
        `${sum(run.permitted)} permitted · ${sum(run.rejected)} rejected`;
}

function seek(to, index = view.events.findLastIndex((event) => event.time <= to + ROUNDING)) {
  [time, step] = [to, index];
  const stage = STAGES.findLastIndex(({ from }) => from <= time);
  byId("time").value = time;
  byId("time").setAttribute("aria-valuetext", `${time.toFixed(1)} seconds, ${STAGES[stage].name}`);
  byId("clock").textContent = `${time.toFixed(1)} s`;
  byId("next").setAttribute("aria-disabled", time >= END);
  showProgress(byId("stages").children, stage, "step");
  for (const each of [DRILL, PRODUCTION]) showRunAt(each, each === STAGES[stage]);
  const trace = byId("trace");
  const row = trace.children[step];
  if (row.hasAttribute("aria-current")) return;
  showProgress(trace.children, step, "true");
  trace.scrollTop = row.offsetTop - trace.clientHeight / 2;
  const { when, text } = view.events[step];
  byId("now").replaceChildren(make("b", "", `${when}: `), text);
}

function stopAt(...position) {
  cancelAnimationFrame(frame);
  frame = null;
  byId("play").textContent = "Play";
  seek(...position);
}

function play() {
  if (time >= END) seek(0);
  byId("play").textContent = "Pause";
  let last = performance.now();
  const advance = () => {
    const now = performance.now();
    // A tab in the background gets no frames, and should not leap ahead on its return.
    const to = time + (Math.min(now - last, 250) / 1000) * byId("speed").value;
    last = now;
    if (to >= END) return stopAt(END);
    seek(to);
    frame = requestAnimationFrame(advance);
  };
  frame = requestAnimationFrame(advance);
}

function choose(indexes) {
  for (const [name, index] of Object.entries(indexes)) byId(name).selectedIndex = index;
  load();
  const changed = menus.filter(isChanged).map((name) => [name, data.controls[name].slugs[chosen(name)]]);
  try {
    history.replaceState(null, "", changed.length ? `#${new URLSearchParams(changed)}` : location.href.split("#")[0]);
  } catch {
    // A notebook's frame has no address of its own.
  }
}

// Whatever the address does not name, or names wrongly, is as given.
function chooseFrom(address) {
  const named = new URLSearchParams(address.slice(1));
  const index = ([name, { slugs, own }]) => [name, slugs.includes(named.get(name)) ? slugs.indexOf(named.get(name)) : own];
  lastChanged = null;
  choose(Object.fromEntries(Object.entries(data.controls).map(index)));
}

for (const [name, control] of Object.entries(data.controls)) {
  const menu = make("select", "", ...control.labels.map((text) => new Option(text)));
  const title = make("label", "", control.label);
  menu.id = title.htmlFor = name;
  const group = byId(control.group);
  group.insertBefore(make("div", "", title, menu), group.querySelector(":scope > :has(button)"));
}
const size = (name) => data.controls[name].labels.length;
const fixed = menus.filter((name) => size(name) === 1 && name !== "slow_call_threshold");
if (fixed.length || data.shapes.length < data.shaping.map(size).reduce((a, b) => a * b)) {
  const names = (fixed.length ? fixed : data.shaping).map((name) => data.controls[name].label.toLowerCase());
  const how = fixed.length ? "are fixed here" : "change one at a time";
  byId("cut-back").textContent = `These runs take long to compute, so some settings ${how}: ${names.join(", ")}.`;
  byId("cut-back").hidden = false;
}
byId("stages").append(
  ...STAGES.map(({ name, from }) => {
    const button = make("button", "", name);
    button.addEventListener("click", () => stopAt(from));
    return make("li", "", button);
  }),
);
byId("inputs").addEventListener("change", (event) => {
  lastChanged = event.target.id;
  choose({});
});
byId("reset").addEventListener("click", () => chooseFrom(""));
window.addEventListener("hashchange", () => chooseFrom(location.hash));
byId("play").addEventListener("click", () => (frame === null ? play() : stopAt(time, step)));
byId("restart").addEventListener("click", () => stopAt(0, 0));
byId("time").addEventListener("input", () => stopAt(+byId("time").value));
byId("next").addEventListener("click", () => {
  const next = view.events[step + 1];
  if (next) stopAt(next.time, step + 1);
  else stopAt(END);
});
for (const banner of document.querySelectorAll("#player .ordeal-fragment > .o-verdict")) banner.remove();
byId("without-script").replaceWith(byId("without-script").querySelector("style"));
byId("player").hidden = false;
chooseFrom(location.hash);
