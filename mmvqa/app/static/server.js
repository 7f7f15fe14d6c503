// The calls to the server. A failure is an Error whose message is for the user.

const UNREACHABLE = "The server does not answer. Start it again, and then upload the video again.";

// The page's own address may hold a password, which fetch refuses to see in one.
export const address = (path) => new URL(path, location.origin + location.pathname).href;

function refusal(status, text) {
  let detail = `The server failed, with status ${status}. Its terminal says why.`;
  try {
    detail = JSON.parse(text).detail ?? detail;
  } catch {
    // A crash, or a proxy, answers in plain text.
  }
  return Object.assign(new Error(detail), { isLost: status === 410 });
}

const unreachable = () => Object.assign(new Error(UNREACHABLE), { isLost: true });

export async function request(path, options) {
  const response = await fetch(address(path), options).catch(() => Promise.reject(unreachable()));
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** Have some work done. `report` gets each line on its progress. */
export async function work(path, body, signal, report) {
  const headers = { "Content-Type": "application/json" };
  const response = await request(path, { method: "POST", headers, body: JSON.stringify(body), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw unreachable();
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines.map((text) => JSON.parse(text))) {
      if ("detail" in line) throw new Error(line.detail);
      if ("result" in line) return line.result;
      report(line);
    }
  }
}

/** Send a video. Unlike fetch, XMLHttpRequest tells the share that is sent. */
export function upload(file, signal, report) {
  return new Promise((resolve, reject) => {
    const form = new FormData();
    form.append("video", file);
    const call = new XMLHttpRequest();
    call.upload.onprogress = (event) => report(event.loaded / event.total);
    call.onload = () =>
      call.status === 200
        ? resolve(JSON.parse(call.responseText))
        : reject(refusal(call.status, call.responseText));
    call.onerror = call.onabort = () => reject(unreachable());
    signal.addEventListener("abort", () => call.abort());
    call.open("POST", address("page/videos"));
    call.send(form);
  });
}

export function forget(id) {
  request(`page/videos/${id}`, { method: "DELETE", keepalive: true }).catch(() => {});
}
