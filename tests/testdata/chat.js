// The calls that MindRoom Chat makes, with the real noVNC.
import RFB from "/novnc/core/rfb.js";

let base, session, rfb;

async function call(path, body) {
  const response = await fetch(base + path, {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(session && { Authorization: `Bearer ${session.session_token}` }) },
    body: body && JSON.stringify(body),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(`${response.status}: ${reply.detail}`);
  return reply;
}

async function connect() {
  const { ticket } = await call(`/${session.session_id}/stream-ticket`);
  const screen = document.getElementById("screen");
  screen.replaceChildren();
  rfb = new RFB(screen.appendChild(document.createElement("div")), `${base.replace(/^http/, "ws")}/${session.session_id}/stream`, {
    wsProtocols: ["binary", `mindroom-ticket.${ticket}`],
  });
  screen.firstChild.style.height = "100%";
  await new Promise((resolve, reject) => {
    rfb.addEventListener("connect", resolve);
    rfb.addEventListener("disconnect", () => reject(new Error("the stream closed")));
  });
}

window.chat = {
  async open(apiUrl, request) {
    base = `${apiUrl}/api/computers/sessions`;
    session = undefined;
    session = await call("", request);
    await connect();
    return session;
  },
  control: action => call(`/${session.session_id}/control`, { action }),
  connect,
  sendKey: keysym => rfb.sendKey(keysym),
  pagePixel: () => document.querySelector("canvas").getContext("2d").getImageData(320, 600, 1, 1).data.slice(0, 3).map(c => c > 128).join(""),
};
