// A trace as a list: its models with their counts, each of which opens into its objects.

import { here } from "./address.js";
import { button, counted, fill, folding, h, quiet, table } from "./dom.js";
import { traceLink } from "./search.js";
import { get } from "./server.js";

const SMALL = 200;
export const SIDES = { upstream: "Lineage", downstream: "Impact", control: "Control flow" };
const STOPS = {
  depth: "cut by depth",
  assumed: "assumed edges left out",
  "column-control": "only control goes on",
  "row-control": "only control goes on",
};

/** The counts beside a grouped diagram. `toggle` opens a model there, or closes it. */
export function modelCounts({ models, groups }, toggle) {
  const columns = {
    Model: (model) =>
      Object.assign(
        button(model.label, () => toggle(model), ".link"),
        { ariaExpanded: String(model.open), value: model.id },
      ),
    Datasets: (model) => model.datasets,
    Columns: (model) => model.columns,
  };
  const side = ([direction, own]) => [
    h("h2", `${SIDES[direction]}: ${counted(own.length, "model")}`),
    table(columns, own),
  ];
  const bySide = Map.groupBy(
    models.toSorted((a, b) => b.datasets - a.datasets),
    (model) => model.direction,
  );
  const reached = (some) => some.reduce((sum, one) => sum + (one.direction === "downstream") * one.datasets, 0);
  const shared = reached(groups) - reached(models); // a diagram draws a dataset once
  return [
    [...bySide].map(side),
    shared > 0 && quiet(`The impact also reaches ${counted(shared, "dataset")} of the lineage. The list has both sides.`),
  ];
}

const isChosen = (id) => String(id === here().parameters.get("select"));

export function markInList(list) {
  for (const one of list.querySelectorAll("button[value]")) one.ariaPressed = isChosen(one.value);
}

export function objectList({ groups: models, references, reports }, question, select) {
  const name = ({ id, name, version }) =>
    Object.assign(
      button(name + (version ? ` @${version}` : ""), () => select(id), ".link"),
      { value: id, ariaPressed: isChosen(id) },
    );
  const columns = {
    Object: name,
    Type: (node) => node.type,
    Side: (node) => (SIDES[node.side] ?? node.side).toLowerCase(),
    Depth: (node) => (node.side === "control" ? "" : node.depth),
    "Reached over": (node) => `${node.via} flow`,
    Note: (node) =>
      [
        node.state !== "current" && node.state,
        node.dataset_level && "may not be involved",
        node.assumed && "assumed",
        STOPS[node.stop],
      ]
        .filter(Boolean)
        .join("; "),
    Trace: (node) => traceLink(node.id, "From here"),
  };
  const objects = (values) =>
    table(
      columns,
      (offset) => get("page/objects", { ...question, ...values, offset }),
      "No object of the trace matches.",
    );
  const small = models.length <= 12 && models.reduce((sum, model) => sum + model.datasets + model.columns, 0) <= SMALL;
  const group = (model) => {
    const counts = `${counted(model.datasets, "dataset")}, ${counted(model.columns, "column")}`;
    const depth = model.direction !== "control" && `, from depth ${model.depth}`;
    const summary = [h("strong", model.label), h("span.quiet", counts, depth)];
    return folding(summary, () => objects({ model: model.id }), small);
  };
  const side = (direction, title) => {
    const own = models.filter((model) => model.direction === direction);
    return own.length > 0 && [h("h2", title), own.map(group)];
  };
  const discarded = {
    Object: (one) => (one.column === null ? one.dataset : `${one.dataset}.${one.column}`),
    Statement: (one) => one.process ?? "",
    File: (one) => one.file,
    Line: (one) => one.line,
  };
  const reached = {
    Report: (one) => traceLink(one.id, one.report),
    Fields: (one) => one.fields.join(", "),
    "Reached over": (one) =>
      `${one.via} flow${one.dataset_level ? "; may not be involved" : ""}${one.assumed ? "; assumed" : ""}`,
  };
  const groups = h(
    "div.groups",
    folding(h("strong", "The origin"), () => objects({ model: "origin" }), small),
    side("upstream", "Lineage: where it comes from"),
    side("downstream", "Impact: what it reaches"),
    side("control", "Control flow of what was clicked"),
    reports.length > 0 && [h("h2", "Reports that it reaches"), table(reached, reports)],
    references.length > 0 && [
      h("h2", "Named without an edge: these statements break without the object"),
      table(discarded, references),
    ],
  );
  const body = h("div", groups);
  let timer = null;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => fill(body, target.value.trim() ? objects({ text: target.value }) : groups), 200);
  };
  return [
    h("input.filter", { type: "search", ariaLabel: "Find in this trace", placeholder: "Find in this trace", oninput }),
    body,
  ];
}
