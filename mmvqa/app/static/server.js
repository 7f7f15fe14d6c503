// The calls to the server. A failure is an Error whose message is for the user.

const UNREACHABLE = "The server does not answer. Check the connection, or start it again.";
const RETRY_MILLISECONDS = 1500;

// The page's own address may hold a password, which fetch refuses to see in one.
export const address = (path) => new URL(path, location.origin + location.pathname).href;

function refusal(status, text) {
  let detail = `The server failed, with status ${status}. Its terminal says why.`;
  try {
    detail = JSON.parse(text).detail ?? detail;
  } catch {
    // A crash, or a proxy, answers in plain text.
  }
  return Object.assign(new Error(detail), { isForgotten: status === 410 });
}

const unreachable = () => Object.assign(new Error(UNREACHABLE), { isUnreachable: true });

export async function request(path, options) {
  const response = await fetch(address(path), options).catch(() => Promise.reject(unreachable()));
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

/** Repeat a call for as long as the server cannot be reached, and `report` that. */
export async function persist(call, signal, report) {
  for (;;) {
    signal.throwIfAborted();
    try {
      return await call();
    } catch (error) {
      signal.throwIfAborted();
      if (!error.isUnreachable) throw error;
    }
    report({ isUnreachable: true });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

/** Word a report on some work. `doing` names the work as a whole. */
export function progressText({ isUnreachable, ahead, step, done }, doing) {
  if (isUnreachable) return "The server does not answer. Trying again…";
  if (ahead) return `Waiting, with ${ahead} ahead in the queue…`;
  return step ? `${step}… ${Math.floor(100 * done)}%` : doing;
}

/** Have some work done, with no `body` as a GET. `report` gets each line on its progress. */
export async function work(path, body, signal, report) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await request(path, { ...post, signal });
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
    signal.throwIfAborted();
    const form = new FormData();
    form.append("video", file);
    const call = new XMLHttpRequest();
    call.upload.onprogress = (event) => report({ step: "Uploading", done: event.loaded / event.total });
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

/** Send a request whose fate does not matter, and which outlasts the page. */
export function notify(method, path) {
  request(path, { method, keepalive: true }).catch(() => {});
}
