// A trace as a list: its models with their counts, each of which opens into its objects.

import { button, counted, fill, folding, h, table } from "./dom.js";
import { traceLink } from "./search.js";
import { get } from "./server.js";

const SMALL = 200;
const STOPS = {
  depth: "cut by depth",
  "column-control": "only control goes on",
  "row-control": "only control goes on",
};

/** The counts beside a grouped diagram. `toggle` opens a model there, or closes it. */
export function modelCounts({ models }, toggle) {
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
    h("h2", `${direction === "upstream" ? "Lineage" : "Impact"}: ${counted(own.length, "model")}`),
    table(columns, own),
  ];
  return [
    ...Map.groupBy(
      models.toSorted((a, b) => b.datasets - a.datasets),
      (model) => model.direction,
    ),
  ].map(side);
}

export function objectList({ models, references, reports }, question, select) {
  const columns = {
    Object: (node) => button(node.name + (node.version ? ` @${node.version}` : ""), () => select(node.id), ".link"),
    Type: (node) => node.type,
    Depth: (node) => node.depth,
    "Reached over": (node) => `${node.via} flow`,
    Note: (node) => [node.dataset_level && "may not be involved", STOPS[node.stop]].filter(Boolean).join("; "),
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
    const counts = `${counted(model.datasets, "dataset")}, ${counted(model.columns, "column")}, from depth ${model.depth}`;
    return folding([h("strong", model.label), h("span.quiet", counts)], () => objects({ model: model.id }), small);
  };
  const side = (direction, title) => {
    const own = models.filter((model) => model.direction === direction);
    return own.length > 0 && [h("h2", title), own.map(group)];
  };
  const discarded = {
    Column: (one) => `${one.dataset}.${one.column}`,
    File: (one) => one.file,
    Line: (one) => one.line,
  };
  const reached = {
    Report: (one) => traceLink(one.id, one.report),
    Fields: (one) => one.fields.join(", "),
    "Reached over": (one) => `${one.via} flow${one.dataset_level ? "; may not be involved" : ""}`,
  };
  const groups = h(
    "div.groups",
    folding(h("strong", "The origin"), () => objects({ model: "origin" }), small),
    side("upstream", "Lineage: where it comes from"),
    side("downstream", "Impact: what it reaches"),
    reports.length > 0 && [h("h2", "Reports that it reaches"), table(reached, reports)],
    references.length > 0 && [
      h("h2", "Named and then discarded: these statements break without the column"),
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
