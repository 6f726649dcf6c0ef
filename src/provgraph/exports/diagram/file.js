// The HTML file's lists, which follow the selection. This runs in one script with viewer.js, after it.

const PAGE = 100;
const { contents, ...drawing } = JSON.parse(document.querySelector("#drawing").textContent);
const { parts, owners } = drawing.shading;
const { header, texts } = contents;
const svg = document.querySelector("main svg");
const part = (id) => document.getElementById(id);
const drawn = new Map([...svg.querySelectorAll(".part")].map((node) => [Number(node.dataset.part), node]));
const numberOf = (key) => [...drawn].find(([, node]) => node.dataset.key === key)?.[0];
const counted = (count, noun) => `${count.toLocaleString("en")} ${count === 1 ? noun : `${noun.replace(/y$/, "ie")}s`}`;
const [WHOLE, MEMBER] = contents.documents ? ["document", "property"] : ["dataset", "column"];

const label = (object) => texts[contents.objects[2 * object]];
const note = (object) => texts[contents.objects[2 * object + 1]];
const fullName = (object) => (owners[object] === object ? "" : label(owners[object])) + label(object);
const objects = [...owners.keys()];
const edges = Array.from({ length: contents.edges.length / header.length }, (_, at) =>
  contents.edges.slice(at * header.length, (at + 1) * header.length),
);
const cells = ([source, target, ...rest]) => [fullName(source), fullName(target), ...rest.map((at) => texts[at])];

const EVERYTHING = { title: "The whole trace", holds: () => true, keeps: () => true };
let scope = EVERYTHING;

function wrap(tag, ...children) {
  const node = element(tag, "");
  node.append(...children);
  return node;
}

function action(text, onclick) {
  return Object.assign(element("button", "", text), { type: "button", onclick });
}

/** Fills `body` a page at a time. Returns a footer that counts the items shown. */
function paged(body, items, draw) {
  const [foot, count] = [element("p", "more"), new Text()];
  const next = () => {
    body.append(...items.slice(body.children.length, body.children.length + PAGE).map(draw));
    const shown = body.children.length;
    count.data = `${shown.toLocaleString("en")} of ${items.length.toLocaleString("en")} shown `;
    foot.hidden = shown === items.length;
  };
  foot.append(count, action("Show more", next));
  next();
  return foot;
}

const searched = () => part("find").value.toLowerCase().split(/\s+/).filter(Boolean);
const holdsAll = (text, words) => words.every((word) => text.toLowerCase().includes(word));

function listEdges({ title, keeps }) {
  const words = searched();
  const matches = edges.filter((edge) => keeps(edge) && (!words.length || holdsAll(cells(edge).join(" "), words)));
  const body = wrap("tbody");
  const row = (tag, values) => wrap("tr", ...values.map((text) => wrap(tag, text)));
  const foot = paged(body, matches, (edge) => row("td", cells(edge)));
  const table = matches.length ? wrap("table", wrap("thead", row("th", header)), body) : "";
  part("edges").replaceChildren(wrap("h2", `${title}: ${counted(matches.length, "edge")}`), table, foot);
  part("edges").scrollTop = 0;
}

function entry(object, text) {
  const holds = (other) => other === object || owners[other] === object;
  const button = action(text, () => {
    viewer.select(drawn.get(parts[object]).dataset.key, object);
    listEdges({ title: fullName(object), keeps: ([source, target]) => holds(source) || holds(target) });
    part("all").hidden = false;
  });
  return [button, element("small", "", note(object))];
}

function dataset([owner, members], open) {
  const columns = members.filter((object) => object !== owner);
  if (!columns.length) return wrap("p", ...entry(owner, label(owner)));
  const count = element("small", "", counted(columns.length, MEMBER));
  const node = wrap("details", wrap("summary", ...entry(owner, label(owner)), count));
  const list = wrap("ul");
  const column = (object) => wrap("li", ...entry(object, label(object).slice(1)));
  node.addEventListener("toggle", () => node.append(list, paged(list, columns, column)), { once: true });
  node.open = open;
  return node;
}

function list() {
  const words = searched();
  const matches = objects.filter((object) => scope.holds(object) && (!words.length || holdsAll(fullName(object), words)));
  const datasets = new Map();
  for (const object of matches) datasets.get(owners[object])?.push(object) ?? datasets.set(owners[object], [object]);
  const body = wrap("div");
  const foot = paged(body, [...datasets], (group) => dataset(group, datasets.size === 1));
  part("objects").replaceChildren(wrap("h2", counted(datasets.size, WHOLE)), body, foot);
  part("objects").scrollTop = 0;
  part("all").hidden = scope === EVERYTHING;
  listEdges(scope);
}

/** `line` is the line that was clicked, if one was. It ends at `key`. */
function choose(key, line) {
  viewer.select(key);
  const [selected, from] = [key, line?.from].map(numberOf);
  const name = (number, node = drawn.get(number)) =>
    node.dataset.key.startsWith("urn:") ? fullName(parts.indexOf(number)) : node.querySelector(".label").textContent;
  if (selected === undefined) scope = EVERYTHING;
  else if (line) {
    const over = (kind) => (kind.endsWith("unknown") ? "unknown" : kind);
    const keeps = ([source, target, kind]) =>
      parts[source] === from && parts[target] === selected && over(texts[kind]) === line.over;
    const ends = new Set(edges.filter(keeps).flatMap((edge) => edge.slice(0, 2)));
    scope = { title: `${name(from)} → ${name(selected)}`, holds: (object) => ends.has(object), keeps };
  } else {
    const holds = (object) => parts[object] === selected || parts[owners[object]] === selected;
    scope = { title: name(selected), holds, keeps: ([source, target]) => holds(source) || holds(target) };
  }
  list();
}

document.body.classList.add("live");
const viewer = new Viewer(document.querySelector("main"), { onSelect: choose });
part("find").oninput = list;
part("all").onclick = () => {
  choose(null);
  part("find").focus();
};
viewer.show(drawing, svg);
choose(null);
