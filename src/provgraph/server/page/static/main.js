// The frame around the pages, and which page the address means.

import { here, link } from "./address.js";
import { browser } from "./browser.js";
import { consolePage } from "./console.js";
import { failure, fill, h, load, quiet } from "./dom.js";
import { historyPage, recordPage } from "./history.js";
import { homePage } from "./home.js";
import { jobPage, jobsPage } from "./jobs.js";
import { qualityPage } from "./quality.js";
import { reportsPage } from "./reports.js";
import { searchBox, searchPage } from "./search.js";
import { request, session, space } from "./server.js";
import { taskPage } from "./tasks.js";
import { TracePage } from "./trace.js";

const PAGES = {
  "": homePage,
  search: searchPage,
  jobs: jobsPage,
  job: jobPage,
  task: taskPage,
  history: historyPage,
  record: recordPage,
  reports: reportsPage,
  quality: qualityPage,
  sparql: consolePage,
};
const MENU = { "": "Lineage", jobs: "Jobs", reports: "Parse reports", quality: "Quality", sparql: "SPARQL" };
const section = (page) => (Object.hasOwn(MENU, page) ? page : ["job", "task", "record"].includes(page) ? "jobs" : "");
const part = (id) => document.getElementById(id);
let shownSpace = null;
let trace = null;

function frame(page) {
  const entry = ([name, text]) =>
    h("a", { href: link(name), ariaCurrent: name === section(page) ? "page" : null }, text);
  fill(part("pages"), Object.entries(MENU).map(entry));
  part("brand").href = link("");
  if (shownSpace === space()) return;
  shownSpace = space();
  trace = null;
  const { spaces } = session.me;
  const options = Object.keys({ ...spaces, [shownSpace]: null }).map((name) =>
    h("option", { value: name, selected: name === shownSpace, disabled: !Object.hasOwn(spaces, name) }, name),
  );
  const onchange = (event) => (location.hash = link(section(here().page), { space: event.target.value }));
  fill(part("who"), h("label", "Space ", h("select", { onchange }, options)), h("span", session.me.name));
  fill(part("browser"), browser());
}

function route(event) {
  const { page, parameters } = here();
  frame(page);
  if (page === "trace") {
    if (!trace) fill(part("content"), (trace = new TracePage()).node);
    trace.show(parameters);
    return;
  }
  trace = null;
  const node = h("article");
  fill(part("content"), node);
  if (event) part("content").focus();
  const draw = Object.hasOwn(PAGES, page)
    ? PAGES[page]
    : async () => [h("h1", "No such page"), quiet("Choose one above.")];
  load(node, () => draw(parameters)).then(() => {
    if (node.isConnected) document.title = `${node.querySelector("h1")?.textContent ?? "Error"} · provgraph`;
  });
}

try {
  session.me = await (await request("api/v1/me")).json();
  fill(part("search"), searchBox());
  part("skip").onclick = () => (document.querySelector('.diagram [tabindex="0"]') ?? part("content")).focus();
  addEventListener("hashchange", route);
  route();
} catch (error) {
  fill(part("content"), failure(error));
}
