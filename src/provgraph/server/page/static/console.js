// The SPARQL console, with the templates.

import { change } from "./address.js";
import { button, choice, counted, fill, h, load, quiet, table } from "./dom.js";
import { traceLink } from "./search.js";
import { address, get, request } from "./server.js";

const FIRST =
  "SELECT DISTINCT ?name ?dataset WHERE {\n  ?dataset a pg:Dataset ; rdfs:label ?name\n}\nORDER BY ?name\nLIMIT 100\n";
const OBJECT = /^urn:provgraph:id:[cdvw][0-9a-f]+$/;
const TRUNCATED = "Provgraph-Truncated";

const slots = (text) => [
  ...new Set([...text.matchAll(/^[^#\n]*?\bVALUES\s+[?$](\w+)\s*\{\s*UNDEF\s*\}/gim)].map((match) => match[1])),
];
const cell = (term) =>
  term &&
  (term.type === "uri" && OBJECT.test(term.value)
    ? traceLink(term.value)
    : term.type === "triple"
      ? JSON.stringify(term.value)
      : term.value);

function ask(question, accept) {
  return request(address("api/v1/query"), {
    method: "POST",
    headers: { "Content-Type": "application/json", Accept: accept },
    body: JSON.stringify(question),
  });
}

async function results(question) {
  const started = performance.now();
  const response = await ask({ ...question, partial: true }, "application/sparql-results+json, text/turtle");
  const took = ` in ${((performance.now() - started) / 1000).toFixed(2)} s`;
  const cut =
    response.headers.has(TRUNCATED) &&
    h("p.warning", "The result is cut by the server's limit. Narrow the query, or page it with LIMIT and OFFSET.");
  if (response.headers.get("Content-Type").startsWith("text/turtle"))
    return [quiet(`Triples${took}`), cut, h("pre", await response.text())];
  const answer = await response.json();
  if ("boolean" in answer) return h("p", h("strong", answer.boolean ? "Yes" : "No"), took);
  const save = async () => {
    const href = URL.createObjectURL(await (await ask(question, "text/csv")).blob());
    h("a", { href, download: "results.csv" }).click();
    URL.revokeObjectURL(href);
  };
  const columns = Object.fromEntries(answer.head.vars.map((name) => [`?${name}`, (row) => cell(row[name])]));
  return [
    quiet(counted(answer.results.bindings.length, "row"), took, ". ", button("Download CSV", save, ".link")),
    cut,
    table(columns, answer.results.bindings, ""),
  ];
}

export async function consolePage(parameters) {
  const templates = await get("api/v1/templates");
  const find = (name) => templates.find((one) => one.name === name);
  let template = find(parameters.get("template"));
  let scope = parameters.get("scope") ?? "all";
  const editor = h("textarea", {
    ariaLabel: "Query",
    rows: 12,
    spellcheck: false,
    value: parameters.get("query") ?? template?.text ?? FIRST,
  });
  const fields = h("div.toolbar");
  const output = h("div", { role: "status" });
  const inputs = new Map();

  function offerParameters() {
    const field = (name) => {
      const known = template?.parameters.find((one) => one.name === name);
      if (!inputs.has(name)) inputs.set(name, h("input", { value: parameters.get(`p.${name}`) ?? "", size: 32 }));
      inputs.get(name).placeholder = known?.description ?? "";
      return h("label.field", h("span", `${name}${known ? ` (${known.type})` : ""}`), inputs.get(name));
    };
    fill(fields, slots(editor.value).map(field));
  }

  function run(event) {
    event.preventDefault();
    const given = slots(editor.value)
      .map((name) => [name, inputs.get(name).value])
      .filter(([, value]) => value);
    const noted = Object.fromEntries([...inputs].map(([name, input]) => [`p.${name}`, input.value || null]));
    change(
      { template: template?.name, query: editor.value === template?.text ? null : editor.value, scope, ...noted },
      true,
    );
    load(output, () => results({ sparql: editor.value, parameters: Object.fromEntries(given), scope }));
  }

  const menu = h(
    "select",
    h("option", { value: "" }, "Your own query"),
    templates.map((one) => h("option", { value: one.name, selected: one === template }, one.name)),
  );
  menu.onchange = () => {
    template = find(menu.value);
    editor.value = template?.text ?? FIRST;
    offerParameters();
    fill(output);
  };
  editor.oninput = offerParameters;
  const scopes = choice("Scope", { all: "All history", current: "Today's lineage" }, (value) => (scope = value));
  scopes.choose(scope);
  offerParameters();
  const form = h(
    "form.console",
    {
      onsubmit: run,
      onkeydown: (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && run(event)),
    },
    h("div.toolbar", h("label.field", h("span", "Template"), menu), h("div.field", h("span", "Scope"), scopes)),
    editor,
    fields,
    h("p", h("button.primary", "Run"), h("small", " or Ctrl+Enter")),
  );
  return [
    h("h1", "SPARQL"),
    quiet("Queries only read. The prefixes pg, id, attr, prov, rdf, rdfs and xsd are known."),
    form,
    output,
  ];
}
