// The part of Dataform's JavaScript API that decides what SQL is run. It is loaded into a new engine for each file.
// ref() and self() give markers, and the reader puts names in their place once it knows the project's other files.
(input => {
  "use strict";
  const { settings, modules, path, sqlx } = JSON.parse(input);
  const actions = [], refs = [], faults = [], loaded = {};

  // A file must give the same SQL on every load.
  const Clock = Date;
  globalThis.Date = class extends Clock {
    constructor(...parts) { super(...(parts.length ? parts : [0])); }
    static now() { return 0; }
  };
  Math.random = () => 0.5;
  globalThis.console = { log() {}, warn() {}, error() {} };
  globalThis.global = globalThis;

  // What a package that is not there gives. In SQL it is a variable without a value.
  const unknown = name => new Proxy(function () {}, {
    get: (_, key) => key === Symbol.toPrimitive || key === "toJSON" ? () => `{{ ${name} }}`
      : typeof key === "symbol" ? undefined : unknown(`${name}.${key}`),
    apply: () => unknown(name),
  });

  const required = from => name => {
    const parts = name.startsWith(".") ? from.split("/").slice(0, -1) : [];
    for (const part of name.split("/")) part === ".." ? parts.pop() : part !== "." && parts.push(part);
    const file = ["", ".js", ".json", "/index.js"].map(end => parts.join("/") + end).find(one => one in modules);
    if (!file) {
      faults.push([1, `the module ${name} is not among the project's includes, so what it defines is not traced.`]);
      return unknown(name.replace(/\W+/g, "_").replace(/^[_\d]+/, ""));
    }
    if (!loaded[file]) {
      const module = loaded[file] = { exports: {} };
      if (file.endsWith(".json")) module.exports = JSON.parse(modules[file]);
      else new Function("module", "exports", "require", modules[file])(module, module.exports, required(file));
    }
    return loaded[file].exports;
  };
  globalThis.require = required(path);
  for (const file of Object.keys(modules)) {
    const [, name] = file.match(/^includes\/([^/]+)\.js$/) || [];
    if (name) Object.defineProperty(globalThis, name, { configurable: true, get: () => required("")(file) });
  }
  globalThis.dataform = { projectConfig: settings };

  const target = config => ({
    database: config.database || config.project || settings.defaultDatabase,
    schema: config.schema || config.dataset
      || (config.type === "assertion" && settings.assertionSchema) || settings.defaultSchema,
    name: config.name,
  });

  const context = (config, incremental) => {
    const ref = (...given) => {
      const parts = given.flat();
      const [name, schema, database] = [...parts].reverse();
      const named = typeof name === "object" ? name : { name, schema, database };
      const entry = { name: named.name, schema: named.schema || named.dataset, database: named.database || named.project };
      return `pg_ref_${refs.push(entry) - 1}_`;
    };
    return {
      ref, resolve: ref, self: () => "pg_self_", incremental: () => incremental,
      name: () => target(config).name, schema: () => target(config).schema, database: () => target(config).database,
      when: (condition, chosen, other = "") => condition ? chosen : other,
    };
  };

  const attempt = (line, what, work, fallback) => {
    try {
      return work();
    } catch (error) {
      if (error instanceof InternalError) throw error;
      faults.push([line, `${what} failed: ${String(error).slice(0, 200)}.`]);
      return fallback;
    }
  };

  // `render` gives an action's sections, each a list of texts with their lines.
  const define = (config, line, render) => actions.push(() => ({
    config, line, target: target(config),
    runs: (config.type === "incremental" ? [false, true] : [false]).map(flag => render(context(config, flag))),
  }));

  const definer = type => (name, first) => {
    const [, line] = [...new Error().stack.matchAll(/<input>:(\d+)/g)][1] || []; // that of its caller
    const config = { type, ...(typeof name === "object" ? name : { name }) }, sections = {};
    const section = key => value => { (sections[key] ||= []).push(value); };
    const methods = {
      config: values => Object.assign(config, values),
      query: section(""), queries: section(""), where: section("incremental_where"),
      preOps: section("pre_operations"), postOps: section("post_operations"),
    };
    const action = new Proxy({}, {
      get: (_, key) => (value = true) => (methods[key] ? methods[key](value) : config[key] = value, action),
    });
    if (first) action[typeof first === "object" && !Array.isArray(first) ? "config" : "query"](first);
    const place = Number(line) || 1;
    const texts = (value, ctx) => [attempt(place, "its JavaScript", () => value instanceof Function ? value(ctx) : value, [])];
    define(config, place, ctx => Object.fromEntries(Object.entries(sections).map(([key, values]) => [
      key, [[values.flatMap(value => texts(value, ctx)).flat().join("\n;"), place, true]],
    ])));
    return action;
  };
  Object.assign(globalThis, {
    publish: definer("table"), operate: definer("operations"), assert: definer("assertion"),
    declare: definer("declaration"), test: () => unknown("test"), notebook: () => unknown("notebook"),
  });

  if (sqlx) {
    const [code, line] = sqlx.config;
    const own = sqlx.javascript.map(([text]) => text).join("\n");
    const stated = attempt(line, "its config", () => new Function(`return (${code})`)(), null);
    const config = { name: sqlx.name, type: "operations", ...stated };
    if (stated) define(config, line, ctx => {
      const scope = text => new Function("ctx", `const {${Object.keys(ctx)}} = ctx; { ${text}\n; return code => eval(code); }`)(ctx);
      const evaluate = attempt(sqlx.javascript[0]?.[1], "its js block", () => scope(own), null) || scope("");
      const value = (text, at) => {
        const result = attempt(at, `\${${text.trim().slice(0, 60)}}`, () => evaluate(`(${text}\n)`), undefined);
        return result === undefined ? `{{ ${text.match(/[\w.]+/)?.[0].replace("dataform.projectConfig.vars.", "")} }}` : `${result}`;
      };
      return Object.fromEntries(Object.entries(sqlx.sections).map(([key, pieces]) => [
        key, pieces.map(([text, at, isCode]) => [isCode ? value(text, at) : text, at, isCode]),
      ]));
    });
  }
  // A script is run by the reader, at its own lines, between this call and the one below.
  return () => JSON.stringify({ actions: actions.map(action => action()), refs, faults },
    (_, value) => typeof value === "string" ? value.toWellFormed() : value);
})
