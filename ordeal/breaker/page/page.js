// Looks up a run that Python computed, and plays it. No breaker logic belongs here.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const pooled = (position) => data.pool[position];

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

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

const seconds = (value) => `${+value.toFixed(3)} s`;
const share = (at) => (100 * Math.min(at, data.duration)) / data.duration;
const chosen = (name) => byId(name).selectedIndex;
const label = (name) => data.controls[name].labels[chosen(name)];
const count = (name) => data.controls[name].labels.length;
const stateName = (state) => state.replace("_", "-");
const inspectionTime = (stage, at) => stage.from + ((stage.to - stage.from) * at) / data.duration;

function spanning(element, from, to) {
  element.style.left = `${share(from)}%`;
  element.style.width = `${share(to) - share(from)}%`;
  return element;
}

function select() {
  const position = data.settings.reduce((sum, name) => sum * count(name) + chosen(name), 0);
  const candidate = data.candidates[position];
  const [assertions, drill, incident] = ["assertions", "drill", "incident"].map(chosen);
  const faults = count("drill");
  const [headline, cause, fragility, tone, gate, production] = pooled(
    candidate.verdicts[(assertions * faults + drill) * faults + incident],
  );
  const run = (index, column) => ({
    ...pooled(candidate.drawings[index]),
    causes: pooled(candidate.causes[index]),
    column: pooled(column),
  });
  return {
    tone,
    breaker: pooled(candidate.text),
    headline: pooled(headline),
    cause: pooled(cause),
    fragility: pooled(fragility),
    gate: pooled(gate),
    production: pooled(production),
    drill: run(drill, candidate.drills[assertions][drill]),
    incident: run(incident, candidate.incidents[incident]),
  };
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

function drawFigures() {
  const cell = ([text, tone]) => make("td", `o-${tone}`, text);
  const rows = data.metrics.map((name, row) => {
    const head = make("th", "", name);
    head.scope = "row";
    return make("tr", "", head, cell(view.drill.column[row]), cell(view.incident.column[row]));
  });
  byId("table").tBodies[0].replaceChildren(...rows);
  const incident = (name) => view.incident.column[data.metrics.indexOf(name)];
  const metrics = [
    ["Gate", view.gate],
    ["Production", view.production],
    ["Incident trips", incident("Trips")],
    ["Incident closes", incident("Closes")],
    ["Calls into the outage", incident("Calls into the outage")],
    ["Most calls in flight", incident("Most calls in flight")],
  ];
  byId("metrics").replaceChildren(
    ...metrics.map(([name, [text, tone]]) => make("div", `o-${tone}`, `${name} `, make("b", "", text))),
  );
}

function load() {
  view = select();
  view.events = listEvents();
  byId("verdict").className = `o-verdict o-${view.tone}`;
  byId("sign").textContent = SIGNS[view.tone];
  for (const id of ["headline", "cause", "fragility"]) byId(id).textContent = view[id];
  let changed = false;
  for (const [name, control] of Object.entries(data.controls)) {
    changed = byId(name).classList.toggle("changed", chosen(name) !== control.own) || changed;
  }
  byId("reset").setAttribute("aria-disabled", !changed);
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

function reset() {
  for (const [name, control] of Object.entries(data.controls)) byId(name).selectedIndex = control.own;
  load();
}

for (const [name, control] of Object.entries(data.controls)) {
  byId(name).append(...control.labels.map((text) => new Option(text)));
}
byId("stages").append(...STAGES.map(({ name }) => make("li", "", name)));
byId("inputs").addEventListener("change", load);
byId("reset").addEventListener("click", reset);
byId("play").addEventListener("click", () => (frame === null ? play() : stopAt(time, step)));
byId("restart").addEventListener("click", () => stopAt(0, 0));
byId("time").addEventListener("input", () => stopAt(+byId("time").value));
byId("next").addEventListener("click", () => {
  const next = view.events[step + 1];
  if (next) stopAt(next.time, step + 1);
  else stopAt(END);
});
byId("traffic").textContent = `Traffic: ${data.traffic}.`;
byId("without-script").replaceWith(byId("without-script").querySelector("style"));
byId("player").hidden = false;
reset();
