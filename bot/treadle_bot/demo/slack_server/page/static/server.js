// Talks to the local Slack. Addresses are relative, because the page's own path is its secret.

const RECONNECT_MS = 2000;

export function follow(listener) {
  const socket = new WebSocket(new URL("feed", location.href).href.replace(/^http/, "ws"));
  let fromScratch = true;
  socket.addEventListener("message", ({ data }) => {
    listener.onNews(JSON.parse(data), fromScratch);
    fromScratch = false;
  });
  socket.addEventListener("close", () => {
    listener.onOffline();
    setTimeout(() => follow(listener), RECONNECT_MS);
  });
}

// Resolves to a sentence that says what went wrong, or to null.
export async function post(route, body) {
  try {
    const response = await fetch(route, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    if (response.status === 413) return "That message is too long.";
    return (await response.json()).problem ?? null;
  } catch {
    return "Treadle could not be reached.";
  }
}
