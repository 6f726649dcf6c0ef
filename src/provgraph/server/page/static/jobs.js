// Jobs, their runs as a tree, and one job's datasets and records.

import { link } from "./address.js";
import {
  badge,
  counted,
  fill,
  folding,
  h,
  later,
  number,
  paged,
  quiet,
  slices,
  table,
  tiles,
  time,
  words,
} from "./dom.js";
import { traceLink } from "./search.js";
import { get } from "./server.js";

const jobLink = (job) => h("a", { href: link("job", { id: job.id }) }, job.name);
const newestFirst = (a, b) => new Date(b.started ?? b.updated) - new Date(a.started ?? a.updated);
export const tally = (counts) =>
  Object.entries(counts ?? {})
    .filter(([, count]) => count)
    .map(([name, count]) => `${words(name)} ${number(count)}`)
    .join(", ");

export function duration({ started, ended }) {
  const seconds = (new Date(ended) - new Date(started)) / 1000;
  if (!started || !ended) return "";
  return Math.abs(seconds) < 120 ? `${seconds.toFixed(1)} s` : `${number(Math.round(seconds / 60))} min`;
}

export function datasetTable(of) {
  const columns = {
    Access: (one) => one.access,
    Dataset: (one) => traceLink(one.id, one.name),
    Namespace: (one) => one.namespace,
  };
  return [
    h("h2", "Datasets"),
    table(columns, (offset) => get("page/datasets", { ...of, offset }), "It has none in today's lineage."),
  ];
}

/** The runs that `chosen` picks, each opening into those that it started. */
function runTree(jobs, chosen) {
  const runs = jobs.flatMap((job) => job.runs.map((run) => ({ ...run, job }))).sort(newestFirst);
  const known = new Set(runs.map((run) => run.id));
  const children = Map.groupBy(runs, (run) => run.parent_id);
  const line = (run) => [
    badge(run.status),
    jobLink(run.job),
    run.started ? time(run.started) : h("small", "no start was reported"),
    h("span.quiet", [duration(run), run.current && "gives today's lineage", run.run_id].filter(Boolean).join(" · ")),
    run.parent_id && !known.has(run.parent_id) && h("small", `its parent ${run.parent_job} has sent no event`),
    run.error && h("pre", run.error),
  ];
  const list = (some) =>
    later(async () => {
      const body = h("div.groups");
      const draw = (run) =>
        children.has(run.id)
          ? folding(line(run), () => list(children.get(run.id).toReversed()))
          : h("div.run", line(run));
      return [body, await paged(body, slices(some, 10), draw)];
    });
  const top = runs.filter((run) => chosen(run, known));
  return top.length > 0 && [h("h2", "Runs"), list(top)];
}

export async function jobsPage() {
  const jobs = (await get("api/v1/jobs")).sort((a, b) => new Date(b.updated) - new Date(a.updated));
  const columns = {
    Job: jobLink,
    Type: (job) => job.type,
    Status: (job) => badge(job.status),
    Holds: (job) =>
      h(
        "span.links",
        Object.entries({ revision: job.revisions, run: job.runs.length, step: job.steps.length, edge: job.edges })
          .filter(([, count]) => count)
          .map(([noun, count]) => counted(count, noun))
          .join(", "),
      ),
    Updated: (job) => time(job.updated),
  };
  const body = h("div");
  function draw(text) {
    const matches = (job) => `${job.name} ${job.type} ${job.status}`.toLowerCase().includes(text.trim().toLowerCase());
    const atTop = (run, known) => (text.trim() ? matches(run.job) : !known.has(run.parent_id));
    fill(body, runTree(jobs, atTop), h("h2", "Jobs"), table(columns, jobs.filter(matches), "There are no such jobs."));
  }
  draw("");
  const filter = h("input.filter", {
    type: "search",
    ariaLabel: "Find a job",
    placeholder: "Find by name, type or status",
    oninput: () => draw(filter.value),
  });
  return [h("h1", "Jobs and runs"), quiet(`${counted(jobs.length, "job")}, newest first.`), filter, body];
}

export async function jobPage(parameters) {
  const jobs = await get("api/v1/jobs");
  const job =
    jobs.find((one) => one.id === parameters.get("id")) ?? jobs.findLast((one) => one.name === parameters.get("id"));
  if (!job) throw new Error("There is no such job in this space.");
  const steps = {
    Step: (step) => step.name,
    Type: (step) => `${step.type}, ${step.granularity}`,
    Status: (step) => badge(step.status),
    Took: duration,
    Counts: (step) => [
      tally(step.counts),
      step.mastering_summary && h("div", `Mastering: ${tally(step.mastering_summary)}`),
    ],
    Errors: (step) => step.errors.map((error) => h("pre", error)),
  };
  const records = {
    Record: (one) => h("a", { href: link("record", { key: one.sequence }) }, `Record ${one.sequence}`),
    Type: (one) => one.type,
    Time: (one) => time(one.time),
  };
  const facts = [job.type, job.namespace, job.dialect, job.user && `run by ${job.user}`, duration(job)]
    .filter(Boolean)
    .join(" · ");
  const counts = Object.entries({ revisions: job.revisions, runs: job.runs.length, edges: job.edges }).filter(
    ([, count]) => count,
  );
  return [
    h("h1", job.name),
    h(
      "p.links",
      badge(job.status),
      h("span.quiet", facts),
      time(job.updated),
      job.revisions && h("a", { href: link("reports", { job: job.id }) }, "Parse report"),
    ),
    tiles(Object.fromEntries(counts)),
    [...job.errors, ...job.notes].map((text) => h("p.warning", text)),
    job.steps.length > 0 && [h("h2", "Steps"), table(steps, job.steps)],
    runTree(jobs, (run) => run.job === job),
    job.type !== "flow" && datasetTable({ job: job.id }),
    h("h2", "Records"),
    table(records, (offset) => get("page/records", { job: job.id, offset })),
  ];
}
