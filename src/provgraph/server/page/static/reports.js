// The parse report: how the latest reading of each file fared.

import { link } from "./address.js";
import { badge, counted, h, quiet, table, tiles, words } from "./dom.js";
import { get } from "./server.js";

const named = (counts) => Object.fromEntries(Object.entries(counts).map(([name, count]) => [words(name), count]));

function fileReport(file) {
  const problems = {
    Line: (one) => one.line,
    Status: (one) => badge(one.status),
    Problem: (one) => [one.message, one.fragment && h("pre", one.fragment)],
  };
  const statements = {
    Line: (one) => one.line,
    Statement: (one) => one.operation,
    Status: (one) => badge(one.status),
    "Moves data": (one) => (one.moves_data ? "yes" : "no"),
  };
  const force = file.revision_in_force
    ? `Revision ${file.revision_in_force} is still in force.`
    : "No revision is in force.";
  return [
    h("h1", file.path),
    h(
      "p",
      badge(file.status),
      ` Revision ${file.revision}${file.dialect ? `, read as ${file.dialect}` : ""}. `,
      file.revision_in_force !== file.revision && force,
    ),
    file.notes.map((note) => quiet(note)),
    h("h2", "Problems"),
    table(problems, file.problems),
    h("h2", "Statements"),
    table(statements, file.statements),
  ];
}

export async function reportsPage(parameters) {
  const report = await get("api/v1/report", { job: parameters.get("job") });
  if (parameters.has("job")) return fileReport(report.files[0]);
  const columns = {
    File: (file) => h("a", { href: link("reports", { job: file.path }) }, file.path),
    Status: (file) => badge(file.status),
    Dialect: (file) => file.dialect,
    Statements: (file) => file.statements.length,
    Problems: ({ problems: [first, ...rest] }) =>
      first && [
        `Line ${first.line}: ${first.message}`,
        rest.length > 0 && h("small", ` and ${counted(rest.length, "other")}`),
      ],
  };
  const worstFirst = report.files.toSorted((a, b) => (a.status === "success") - (b.status === "success"));
  return [
    h("h1", "Parse reports"),
    quiet("How the latest reading of each file fared. Files that are not traced in full come first."),
    h("h2", "Files"),
    tiles(named(report.file_counts)),
    h("h2", "Statements"),
    tiles(named(report.statement_counts)),
    table(columns, worstFirst, "No file has been read into this space."),
  ];
}
