// What `check` finds, kind by kind, and its sample of paths to review.

import { link } from "./address.js";
import { badge, folding, h, number, quiet, table, tiles, words } from "./dom.js";
import { traceLink } from "./search.js";
import { get } from "./server.js";

const FILES = ["parse-problem", "reparsed-file"];
const TASKS = ["failed-task", "empty-task"];
const named = (values, shown) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [words(name), shown(value)]));

function subject({ kind, subject, namespace }) {
  if (FILES.includes(kind)) return h("a", { href: link("reports", { job: subject.replace(/:\d+$/, "") }) }, subject);
  if (TASKS.includes(kind)) return h("a", { href: link("task", { name: subject }) }, subject);
  const isObject = namespace && !/-link$|^run$|connection/.test(kind);
  return isObject ? traceLink(subject, subject, { namespace }) : subject;
}

export async function qualityPage() {
  const report = await get("api/v1/check");
  const columns = {
    Subject: subject,
    Finding: (one) => [one.message, one.related.length > 0 && h("div.quiet", one.related.join(", "))],
    "What to look at": (one) => one.advice,
  };
  const kind = ([name, findings]) => {
    const summary = [badge(findings[0].severity), h("strong", words(name)), h("span.quiet", number(findings.length))];
    return folding(summary, () => table(columns, findings), findings[0].severity === "warning" && findings.length <= 5);
  };
  const samples = {
    Path: (path) => path.objects.map((name, at) => h("div", at > 0 && "→ ", traceLink(name))),
    Through: (path) =>
      path.jobs.map((job, at) =>
        h(
          "div",
          `${job}${path.assumed[at] ? ", assumed" : ""} `,
          path.expressions[at] && h("code.quiet", path.expressions[at]),
        ),
      ),
  };
  return [
    h("h1", "Quality"),
    quiet(report.caveat),
    tiles(named(report.graph_counts, (count) => count)),
    h("h2", "Coverage"),
    tiles(named(report.coverage, (share) => (share === null ? "none to cover" : `${number(share)}%`))),
    h("h2", "Findings"),
    report.findings.length
      ? h("div.groups", [...Map.groupBy(report.findings, (one) => one.kind)].map(kind))
      : quiet("There are none."),
    h("h2", `Paths for ${report.owner ?? "an owner"} to review`),
    table(samples, report.samples),
  ];
}
