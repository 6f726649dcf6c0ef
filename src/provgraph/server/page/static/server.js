// Asks the server. Addresses are relative, so the page works behind a proxy's prefix. A cookie carries the token.

import { here, queryOf } from "./address.js";

export const session = { me: null };

export function space() {
  return here().parameters.get("space") ?? session.me.default_space ?? Object.keys(session.me.spaces)[0];
}

export const address = (path, values = {}) => `spaces/${encodeURIComponent(space())}/${path}${queryOf(values)}`;

export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer. Is provgraph serve still running?");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  const advice = response.status === 401 ? " Reload the page to sign in." : "";
  throw Object.assign(new Error(body.error + advice), { status: response.status, candidates: body.candidates ?? [] });
}

export async function get(path, values) {
  return (await request(address(path, values))).json();
}
