// Looks into the panel as a user does, by what is visible, and tells the test of the page's faults.
window.inPanel = selector => [...document.querySelectorAll("computer-panel")]
  .flatMap(panel => [...panel.shadowRoot ? panel.shadowRoot.querySelectorAll(selector) : [], ...panel.querySelectorAll(selector)])
  .filter(element => element.checkVisibility({ visibilityProperty: true }));
addEventListener("securitypolicyviolation", event => window.reportFault(event.violatedDirective + " " + event.blockedURI));
addEventListener("error", event => window.reportFault(String(event.message)));
addEventListener("unhandledrejection", event => window.reportFault(String(event.reason)));

// The network's faults: dropStream() breaks the screen's connection, and requests whose address ends in `blocked` fail.
// With `holdingFrames`, the next stream gets no frame until passFrames(), and dropFrames() breaks it.
{
  const { send } = WebSocket.prototype, { fetch } = window;
  WebSocket.prototype.send = function (data) {
    window.dropStream = () => this.close(4001);
    // The handshake ends with a SetPixelFormat message.
    if (window.holdingFrames && data[0] === 0 && data.length >= 20) {
      const { onmessage } = this, held = [];
      window.holdingFrames = false;
      this.onmessage = event => held.push(event);
      window.dropFrames = window.dropStream;
      window.passFrames = () => held.forEach(this.onmessage = onmessage);
    }
    // The JPEG quality that the latest SetEncodings message asked for.
    const message = data.buffer && new DataView(data.buffer, data.byteOffset, data.byteLength);
    for (let at = 4; message && data[0] === 2 && at + 4 <= data.length; at += 4) {
      if (message.getInt32(at) >= -32 && message.getInt32(at) <= -23) window.quality = message.getInt32(at) + 32;
    }
    send.call(this, data);
  };
  window.fetch = (url, options) => (window.blocked && String(url).endsWith(window.blocked) ? Promise.reject(new TypeError("blocked")) : fetch(url, options));
}

// No new stream opens until proceed().
window.holdTickets = () => {
  const { fetch } = window, held = new Promise(resolve => { window.proceed = resolve; });
  window.fetch = async (url, options) => {
    if (url.endsWith("/stream-ticket")) await held;
    return fetch(url, options);
  };
};

const nameOf = element => element.ariaLabel || element.textContent;
const pointsOf = ({ left, right, top, bottom }) => [0.1, 0.5, 0.9].flatMap(across => [0.15, 0.5, 0.85].map(down => [left + across * (right - left), top + down * (bottom - top)]));
const hit = ([x, y]) => {
  const outer = document.elementFromPoint(x, y);
  return outer && outer.shadowRoot ? outer.shadowRoot.elementFromPoint(x, y) : outer;
};

// The control of that name and its middle, if it is enabled, still and not covered.
window.pressable = async name => {
  const control = window.inPanel("button:enabled, input, textarea").find(candidate => nameOf(candidate) === name);
  const middle = () => pointsOf(control.getBoundingClientRect())[4];
  const [x, y] = middle();
  await new Promise(resolve => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  return String(middle()) === String([x, y]) && control.contains(hit([x, y])) && { control, x, y };
};

// A control may still move or go before the press arrives. While `aim` names one, a press that
// meets anything else is kept from the page, and aim.outcome says what came of it.
for (const type of ["pointerdown", "touchstart", "mousedown", "pointerup", "touchend", "mouseup", "click"]) {
  addEventListener(type, event => {
    const { aim } = window;
    if (!aim || !event.isTrusted || ["pressed", "swallowed"].includes(aim.outcome)) return;
    if (aim.outcome === "missed" || aim.control.matches(":disabled") || !event.composedPath().includes(aim.control)) {
      aim.outcome = "missed";
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (type === "click") {
      aim.outcome = "swallowed";
      aim.control.addEventListener("click", () => { aim.outcome = "pressed"; }, { capture: true, once: true });
    }
  }, { capture: true, passive: false });
}

// The names of the controls that a press may miss, even once their list is scrolled to them.
window.unreachable = (controls = "button, input, select") => window.inPanel(controls).filter(control => {
  if (control.closest(".banners, aside, .cover, .notices, .scroll")) control.scrollIntoView({ block: "nearest" });
  return !pointsOf(control.getBoundingClientRect()).every(point => control.contains(hit(point)));
}).map(nameOf);

// The names of whatever would take a press in that box.
window.pressableIn = box => pointsOf(box).map(point => hit(point).closest("button:enabled, input, select, .viewport")).filter(Boolean).map(nameOf);
