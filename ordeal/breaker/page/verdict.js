// Looks up runs that Python computed, and puts its words together. No breaker logic belongs here.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const pooled = (position) => data.pool[position];
const each = (position) => pooled(position).map(pooled);
const fill = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const phrase = (name, values) => fill(data.phrases[name], values);

// How a limit went, from the best to the worst.
const [MET, UNKNOWN, MISSED] = [0, 1, 2];

const shapeOf = (choice) =>
  data.shapes.findIndex((shape) => data.shaping.every((name, index) => shape[index] === choice[name]));

function candidate(choice) {
  const position = data.free.reduce(
    (sum, name) => sum * data.controls[name].labels.length + choice[name],
    shapeOf(choice),
  );
  const [words, ...parts] = data.candidates[position];
  const runs = parts.slice(0, data.outages.length).map((part, index) => {
    const [trip, both, story, why, ...rest] = pooled(part);
    const asDrill = choice.assertions ? both : trip;
    return { index, asDrill, both, story: pooled(story), why: pooled(why), rest };
  });
  const tolerated = parts.slice(data.outages.length).map(pooled);
  const tolerance = Math.max(MET, ...tolerated.map(([result]) => result));
  for (const run of runs) run.production = Math.max(run.both, tolerance);
  return { words: each(words), runs, tolerated, tolerance };
}

function unpack(run, closeAsserted) {
  const [causes, labels, cells, unasserted, states, moments, drawing] = run.rest;
  const column = new Map(pooled(labels).map((label, index) => [label, each(cells)[index]]));
  if (!closeAsserted) column.set("Closes", pooled(unasserted));
  const [peaks, permitted, rejected] = each(drawing).map((pairs) =>
    pairs.flatMap((figure, index) => (index % 2 ? [] : Array(pairs[index + 1]).fill(figure))),
  );
  const outage = data.outages[run.index];
  return { outage, column, peaks, permitted, rejected, causes: each(causes), states: each(states), moments: each(moments) };
}

// Returns all that the page says about one position of the menus.
function judge(choice) {
  const own = candidate(choice);
  const other = candidate({ ...choice, probe_at_boundary: 1 - choice.probe_at_boundary });
  const [drill, incident] = [own.runs[choice.drill], own.runs[choice.incident]];
  const faults = data.faults[choice.timeout];
  const flips = (index, role) => (own.runs[index][role] === MET) !== (other.runs[index][role] === MET);
  const decided = (gate, production) => gate !== UNKNOWN && production !== UNKNOWN;
  const firstWith = (result) => own.tolerated.find(([found]) => found === result);

  function cause() {
    const passed = drill.asDrill === MET;
    if (incident.both !== MISSED && own.tolerance !== MET) return pooled(firstWith(own.tolerance)[2])[0];
    const why = fill(incident.why, { role: "incident" });
    if (incident.both === MISSED && passed) {
      const names = { drill: faults[drill.index], incident: faults[incident.index] };
      const alike = names.drill === names.incident ? "other_time" : "other_fault";
      return `${why} ${phrase(drill.both === MISSED ? "no_recovery" : alike, names)}`;
    }
    if (incident.both === MISSED || (passed && incident.both !== MET)) return why;
    return passed ? phrase("protected", incident) : fill(drill.why, { role: "drill" });
  }

  const effects = [
    [incident, "production", "tie_incident", 1],
    [drill, "asDrill", "tie_drill", 0],
  ].flatMap(([{ index }, role, name, side]) => {
    const { story, [role]: result } = other.runs[index];
    return flips(index, role) ? phrase(name, { story, word: data.results[result][side][0] }) : [];
  });
  const rule = phrase(choice.probe_at_boundary ? "tie_probe" : "tie_rejected");
  const headline = fill(data.headlines[drill.asDrill][incident.both][own.tolerance], {
    incident: faults[incident.index],
    tolerated: firstWith(MISSED)?.[1],
  });
  const fragile = effects.length > 0 && decided(drill.asDrill, incident.production);
  const result = Math.max(drill.asDrill, incident.production);

  const matrix = own.runs.map((row) => ({
    gate: data.results[row.asDrill][0],
    cells: own.runs.map((column) => {
      const [text, tone] = data.cells[row.asDrill][column.production];
      const starred = flips(row.index, "asDrill") || flips(column.index, "production");
      return [starred && decided(row.asDrill, column.production) ? `${text}*` : text, tone];
    }),
  }));
  const shown = matrix.flatMap((row) => row.cells.map(([text]) => text)).join();
  const keys = Object.entries({ BLIND: "key_blind", caught: "key_caught", "*": "key_star" });

  return {
    headline: fragile ? `${headline} ${phrase("fragile")}` : headline,
    tone: data.tones[fragile && result === MET ? UNKNOWN : result],
    cause: cause(),
    fragility: effects.length ? phrase("tie", { rule, effects: effects.join("; ") }) : "",
    breaker: own.words[0],
    easily: [...own.tolerated.map(([, , said]) => pooled(said)), [own.words[1], "plain"]],
    gate: data.results[drill.asDrill][0],
    production: data.results[incident.production][1],
    drill: unpack(drill, choice.assertions),
    incident: unpack(incident, true),
    matrix,
    key: keys.filter(([word]) => shown.includes(word)).map(([, name]) => phrase(name)).join(" "),
  };
}
