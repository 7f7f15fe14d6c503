// What the server says of its model.

import * as server from "./server.js";

export let model = null;

/** Done again for each upload, since the server may have restarted with another model. */
export async function introduce() {
  model = await (await server.request("page/model")).json();
  dispatchEvent(new Event("introduced"));
  return model;
}
