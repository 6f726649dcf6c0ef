// The first page: what the space holds, and where to begin.

import { h, quiet, table, tiles } from "./dom.js";
import { traceLink } from "./search.js";
import { get, space } from "./server.js";

export async function homePage() {
  const { counts, busiest, documents } = await get("page/overview");
  const columns = {
    Dataset: (one) => traceLink(one.id, one.name),
    Namespace: (one) => one.namespace,
    "Datasets it reads": (one) => one.reads,
    "Datasets that read it": (one) => one.feeds,
  };
  return [
    h("h1", `The space ${space()}`),
    quiet(
      "Search for a table, column, report or document, or browse the namespaces, to see where it comes from and what it reaches.",
    ),
    tiles(counts),
    counts.datasets + counts.documents === 0 &&
      h(
        "p",
        "Nothing is loaded yet. Try ",
        h("code", "provgraph demo"),
        " or ",
        h("code", "provgraph load FOLDER"),
        ".",
      ),
    busiest.length > 0 && [h("h2", "Most connected"), table(columns, busiest)],
    documents.length > 0 && [
      h("h2", documents.length < counts.documents ? "The first documents, by name" : "Documents"),
      table({ Document: columns.Dataset, Namespace: columns.Namespace }, documents),
    ],
  ];
}
