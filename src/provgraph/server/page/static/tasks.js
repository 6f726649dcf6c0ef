// Tasks by folder, and one task's settings, runs and datasets.

import { link } from "./address.js";
import { badge, folding, h, quiet, table, time } from "./dom.js";
import { datasetTable, duration, tally } from "./jobs.js";
import { get } from "./server.js";

function branch(tasks, depth) {
  const folders = Map.groupBy(tasks, (task) => (task.folder ?? "").split("/")[depth] ?? "");
  const leaf = (task) =>
    h("li", h("a", { href: link("task", { name: task.name }) }, task.name, h("small", ` ${task.kind}`)));
  const entry = ([name, own]) =>
    name
      ? h(
          "li",
          folding(h("span", name), () => branch(own, depth + 1), true),
        )
      : own.map(leaf);
  return h("ul.tree", [...folders].sort(([a], [b]) => a.localeCompare(b)).map(entry));
}

export async function taskTree() {
  const tasks = await get("api/v1/tasks");
  return tasks.length ? branch(tasks, 0) : quiet("This space has no tasks. Add one with provgraph task add.");
}

export async function taskPage(parameters) {
  const name = parameters.get("name");
  const [tasks, runs] = await Promise.all([get("api/v1/tasks"), get("api/v1/tasks/runs", { name })]);
  const task = tasks.find((one) => one.name === name);
  const columns = {
    Run: (run) => run.number,
    Status: (run) => badge(run.status),
    Mode: (run) => run.mode,
    Started: (run) => time(run.started),
    Took: duration,
    User: (run) => run.user,
    Files: (run) => [
      tally(run.counts),
      tally(run.harvested) && h("div", `Harvested: ${tally(run.harvested)}`),
      run.error && h("pre", run.error),
    ],
  };
  const facts = [task.kind, task.source, `namespace ${task.namespace}`, task.dialect, `${task.mode} import`];
  return [
    h("h1", `The task ${task.name}`),
    quiet(facts.filter(Boolean).join(" · ")),
    h("h2", "Runs"),
    table(columns, runs.toReversed(), "It has not been run."),
    datasetTable({ task: name }),
  ];
}
