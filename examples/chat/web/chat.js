/** @param {string} selector @returns {any} */
const find = selector => document.querySelector(selector);
const panel = find("computer-panel"), messages = find("#messages"), show = find("#show"), input = find("input");

// All that the panel needs: a credential whenever it opens a session.
panel.credential = async () => (await fetch("/credential", { method: "POST" })).json();

/** @param {boolean} shown */
function showPanel(shown) {
  panel.hidden = !shown;
  show.hidden = shown;
  if (shown && panel.state.status === "closed") panel.open();
}

panel.addEventListener("close", () => showPanel(false));
panel.addEventListener("help", () => showPanel(true));
panel.addEventListener("resume", () => add("You handed the computer back", "event"));
show.addEventListener("click", () => showPanel(true));
// On a phone the panel covers the chat, so it stays out of sight until it is needed.
if (matchMedia("(max-width: 800px)").matches) showPanel(false);

/** @param {string} text @param {string} [kind] */
function add(text, kind = "") {
  messages.append(Object.assign(document.createElement("p"), { textContent: text, className: kind }));
  messages.scrollTop = messages.scrollHeight;
}

/** Shows the agent's lines as they come. */
async function runAgent() {
  const { body } = await fetch("/messages", { method: "POST" });
  if (!body) return;
  const reader = body.getReader(), decoder = new TextDecoder();
  for (let unread = "", chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unread + decoder.decode(chunk.value, { stream: true })).split("\n");
    unread = lines.pop() || "";
    for (const line of lines) add(JSON.parse(line));
  }
}

find("form").addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  add(input.value, "mine");
  input.value = "";
  runAgent().catch(() => add("The demo is no longer running", "event"));
});
