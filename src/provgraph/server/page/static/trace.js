// The lineage page: a trace's controls, its diagram or list, and the processes below.

import { change, here, link } from "./address.js";
import { showInTree } from "./browser.js";
import { button, choice, counted, failure, fill, h } from "./dom.js";
import { SIDES, markInList, modelCounts, objectList } from "./objects.js";
import { Processes } from "./processes.js";
import { traceLink } from "./search.js";
import { address, get, session, space } from "./server.js";
import { Viewer } from "./viewer.js";

const QUESTION = ["name", "namespace", "direction", "control", "depth", "as_of", "flow", "certain", "reveal"];
const PICTURE = [...QUESTION, "level", "open"];
const DEFAULTS = { direction: "both", control: "none", flow: "data", level: "auto", view: "diagram" };
const PAGE = 20;
const UNCHOSEN = { select: null, from: null, over: null, process: null };
const ANEW = { open: null, reveal: null, at: null };

const pick = (parameters, names) => Object.fromEntries(names.map((name) => [name, parameters.getAll(name)]));
const field = (label, control) => h(control.role ? "div.field" : "label.field", h("span", label), control);
const isObject = (key) => key?.startsWith("urn:");
const objectOf = (key) => key?.replace(/^more:/, ""); // a dataset stands for the rest of its columns

function viewOf(at) {
  const [x, y, scale] = (at ?? "").split(",").map(Number);
  return scale > 0 && isFinite(x + y) ? { x, y, scale } : undefined;
}

/** Each links to its parse report. Many are folded, so that they do not push the diagram out of view. */
function unreadFiles(files) {
  return h(
    "details.unread",
    { open: files.length <= 3 },
    h("summary", `Edges may be missing: ${counted(files.length, "file")} could not be read in full.`),
    h(
      "ul",
      files.map(({ job, text }) => h("li", text, " ", h("a", { href: link("reports", { job }) }, "See why"))),
    ),
  );
}

export class TracePage {
  #title = h("div.title");
  #notes = h("div.notes", { role: "status" });
  #canvas = h("div.canvas");
  #list = h("div.list");
  #counts = h("aside.counts", { ariaLabel: "Summary", hidden: true });
  #stage = h("div.stage", this.#canvas, this.#counts, this.#list);
  #processes = new Processes();
  #controls = {};
  #asked = null;
  #answer = null;
  #listed = null;
  #drawn = null;
  #anchor = null;
  #goal = null;
  #moving = null;
  #at = null; // the pan and zoom, as the address has them or is about to
  #viewer = new Viewer(this.#canvas, {
    onSelect: (key, line) => this.#select(key, line),
    onOpen: (key, count) => this.#open(key, count),
    onMove: (view) => this.#moved(view),
  });
  node = h("div.trace", this.#title, this.#toolbar(), this.#notes, this.#stage, this.#processes.node);

  #toolbar() {
    const set = (name, also) => (value) =>
      this.#change({ [name]: value === DEFAULTS[name] ? null : value || null, ...also });
    const switcher = (name, label, options, also) =>
      field(label, (this.#controls[name] = choice(label, options, set(name, also))));
    const entry = (name, label, node, value = () => node.value, also = { at: null, reveal: null }) => {
      node.onchange = () => node.reportValidity() && set(name, also)(value());
      node.choose ??= (own) => (node.value = own ?? "");
      return field(label, (this.#controls[name] = node));
    };
    const menu = (options) =>
      h(
        "select",
        Object.entries(options).map(([value, text]) => h("option", { value }, text)),
      );
    const moment = h("input", { type: "datetime-local", step: 1 });
    moment.choose = (own) => {
      const parsed = new Date(/T[\d:.]+$/.test(own) ? `${own}Z` : (own ?? NaN));
      const text = isNaN(parsed) ? "" : parsed.toISOString().slice(0, 19);
      if (document.activeElement !== moment) moment.value = text;
    };
    return h(
      "div.toolbar",
      switcher("direction", "Direction", { lineage: "Lineage", both: "Both", impact: "Impact" }, ANEW),
      switcher(
        "control",
        "Control flow",
        { none: "None", limited: "Limited", complete: "Complete" },
        { ...ANEW, flow: null },
      ),
      entry("flow", "Flow", menu({ data: "Data", semantic: "Semantic" }), undefined, { ...ANEW, control: null }),
      entry("depth", "Depth", h("input", { type: "number", min: 0, placeholder: "All" })),
      entry("as_of", "As of (UTC)", moment, () => moment.value && `${moment.value.padEnd(19, ":00")}Z`, {
        ...ANEW,
        ...UNCHOSEN,
      }),
      entry(
        "level",
        "Open to",
        menu({ auto: "What fits", models: "Models", tables: "Tables", columns: "Columns" }),
        undefined,
        { open: null, at: null },
      ),
      switcher("view", "View", { diagram: "Diagram", list: "List" }),
    );
  }

  #change(values) {
    this.#noteView();
    change(values);
  }

  #moved(view) {
    clearTimeout(this.#moving);
    this.#at = view && [view.x.toFixed(), view.y.toFixed(), view.scale.toFixed(3)].join();
    this.#moving = setTimeout(() => this.#noteView(), 150);
  }

  /** Browsers limit how often an address may change, so a move is noted once it rests. */
  #noteView() {
    clearTimeout(this.#moving);
    if (this.#moving && this.node.isConnected) change({ at: this.#at }, true);
    this.#moving = null;
  }

  #select(key, line) {
    const { parameters } = here();
    const revealed = parameters.getAll("reveal");
    const brings = parameters.get("control") === "limited" && isObject(key) && key !== this.#answer.origin.id;
    this.#anchor = key;
    this.#change({
      ...UNCHOSEN,
      select: key,
      ...line,
      reveal: brings ? [...new Set([...revealed, key])].slice(-100) : revealed,
    });
  }

  #open(key, count) {
    const others = here()
      .parameters.getAll("open")
      .filter((one) => !one.startsWith(`${key}:`));
    this.#anchor = Object.hasOwn(SIDES, key) ? this.#answer.origin.id : key;
    this.#change({ open: [...others, `${key}:${count}`] });
  }

  /** Beside the diagram, once anything is grouped. Its buttons are kept, so that the keyboard keeps its place. */
  #count(answer, shown) {
    this.#counts.hidden = !shown;
    const models = new Map(answer.models.map((model) => [model.id, model]));
    const signature = JSON.stringify(answer.groups);
    const toggle = ({ id }) => {
      this.#goal = id;
      this.#open(id, this.#answer.models.find((model) => model.id === id).open ? 0 : PAGE);
    };
    if (this.#counts.signature !== signature)
      Object.assign(fill(this.#counts, modelCounts(answer, toggle)), { signature });
    for (const one of this.#counts.querySelectorAll("button[value]"))
      one.ariaExpanded = String(models.get(one.value).open);
  }

  /** A change may take away what has the keyboard, which then goes on in the diagram or the list. */
  async show(parameters) {
    clearTimeout(this.#moving); // it belongs to the address that was left
    this.#moving = null;
    const focused = document.activeElement;
    const isOwn = this.node.contains(focused);
    await this.#show(parameters);
    if (!isOwn || focused.checkVisibility() || ![document.body, focused].includes(document.activeElement)) return;
    if (this.#canvas.hidden) this.#list.querySelector("input, a")?.focus();
    else this.#viewer.focus();
  }

  async #show(parameters) {
    for (const [name, control] of Object.entries(this.#controls))
      control.choose(parameters.get(name) ?? DEFAULTS[name]);
    const picture = pick(parameters, PICTURE);
    const select = parameters.get("select");
    if (JSON.stringify(picture) !== this.#asked?.picture || (select && this.#answer && !this.#answer.shading)) {
      const asked = (this.#asked = { picture: JSON.stringify(picture) });
      this.#stage.ariaBusy = "true";
      const answer = await get("page/diagram", { ...picture, select }).catch((error) => error);
      if (asked !== this.#asked || !this.node.isConnected) return;
      this.#stage.ariaBusy = null;
      if (answer instanceof Error) return this.#fail(answer, parameters);
      this.#answer = answer;
      if (select && !answer.holds_selection && here().parameters.get("select") === select) change(UNCHOSEN, true);
      showInTree({ namespace: answer.origin.namespace, ...answer.place });
    }
    if (this.#answer && !this.#stage.ariaBusy) this.#draw(here().parameters);
  }

  #fail(error, parameters) {
    this.#answer = this.#asked = this.#listed = null;
    const candidate = (text) => {
      const [, name, namespace, iri] = text.match(/^(.*?)(?: \(namespace (.*?)\))?(?: <([^>]*)>)?$/s);
      return h("li", traceLink(iri ?? name, text, { namespace }));
    };
    const name = parameters.get("name");
    const said = error.candidates?.length ? error.message.split("\n")[0] : error.message;
    const message = said.replace(/ Find names with `.*/, ""); // a command is no help here
    const isUnknown = error.status === 404 && Object.hasOwn(session.me.spaces, space());
    const search = isUnknown && h("a", { href: link("search", { text: name }) }, "Search for it");
    fill(this.#title, h("h1", name ?? "No origin"));
    fill(this.#notes);
    this.#counts.hidden = true;
    fill(this.#list, failure({ message }), h("ul", (error.candidates ?? []).map(candidate)), search);
    [this.#canvas.hidden, this.#list.hidden, this.#processes.node.hidden] = [true, false, true];
  }

  #draw(parameters) {
    const answer = this.#answer;
    const listing = parameters.get("view") === "list";
    const select = parameters.get("select");
    [this.#canvas.hidden, this.#list.hidden, this.#processes.node.hidden] = [listing, !listing, false];
    this.#heading(parameters);
    this.#count(answer, !listing && (answer.grouped || parameters.getAll("open").some((key) => !isObject(key))));
    if (listing && this.#listed !== answer) {
      this.#listed = answer;
      const choose = (key) => this.#change({ ...UNCHOSEN, select: key });
      fill(this.#list, objectList(answer, pick(parameters, QUESTION), choose));
    } else if (!listing) {
      const at = parameters.get("at");
      const moved = at !== this.#at; // by Back or Forward
      this.#at = at;
      if (this.#drawn !== answer) {
        // The server's SVG holds names only as escaped text, and the page's policy runs no script from it.
        const svg = new DOMParser().parseFromString(answer.svg, "image/svg+xml").documentElement;
        this.#viewer.show(answer, svg, { view: this.#anchor ? undefined : viewOf(at), anchor: this.#anchor });
        this.#viewer.goTo(this.#goal);
        this.#drawn = answer;
      } else if (moved) this.#viewer.look(viewOf(at));
      this.#viewer.select(select);
    }
    markInList(this.#list);
    this.#anchor = this.#goal = null;
    const model = this.#canvas.querySelector(".chosen")?.closest("[data-model]")?.dataset.model;
    const close = !listing && model && button("Close its model", () => this.#open(model, 0));
    const name = isObject(objectOf(select)) ? objectOf(select) : answer.origin.id;
    this.#processes.show(name, answer.origin.id, parameters, close);
  }

  #heading(parameters) {
    const { origin, size, notes, unread, assumed, grouped, references, reports } = this.#answer;
    const certain = parameters.get("certain") === "true";
    const download = (format) =>
      h(
        "a.button",
        { href: address("page/diagram", { ...pick(parameters, PICTURE), format }), download: "" },
        `Download ${format.toUpperCase()}`,
      );
    const facts = [
      origin.column === null ? this.#answer.holder : origin.type,
      origin.namespace,
      origin.version ? `version ${origin.version}` : null,
    ].filter(Boolean);
    document.title = `${origin.name} · provgraph`;
    fill(
      this.#title,
      h(
        "div",
        h("h1", origin.name),
        h(
          "p.quiet",
          `${facts.join(" · ")} — ${size}${reports.length ? `; reaches ${counted(reports.length, "report")}` : ""}`,
        ),
      ),
      h(
        "div.actions",
        h("a.button", { href: link("history", { name: origin.id }) }, "History"),
        download("svg"),
        download("csv"),
      ),
    );
    const toList = (text) =>
      parameters.get("view") !== "list" &&
      h(
        "p",
        text,
        " ",
        button("See the list", () => this.#change({ view: "list" }), ".link"),
      );
    fill(
      this.#notes,
      parameters.has("as_of") &&
        h(
          "p",
          `As it stood at ${parameters.get("as_of")}. `,
          button("Back to now", () => this.#change({ as_of: null, ...UNCHOSEN, ...ANEW }), ".link"),
        ),
      unread.length > 0 && unreadFiles(unread),
      notes.map((note) => h("p", note)),
      (assumed || certain) &&
        h(
          "p",
          button(
            certain ? "Show assumed edges" : "Leave assumed edges out",
            () => this.#change({ certain: certain ? null : "true", ...ANEW }),
            ".link",
          ),
        ),
      grouped && toList("Datasets are grouped by model, and none is left out. Click a group to open it."),
      references.length > 0 &&
        toList(`${counted(references.length, "statement")} would break without an object here, yet no edge shows it.`),
    );
  }
}
