// The live picture, through noVNC, and its zoom.
import RFB from "../novnc/core/rfb.js";
import { releaseCapture } from "../novnc/core/util/events.js";
import { Clipboard } from "./clipboard.js";
import { h } from "./dom.js";
import { Keyboard } from "./keyboard.js";
import { adaptQuality } from "./quality.js";
import { endOfTyping, firstFrame, glance } from "./sight.js";
import { listenForTouch } from "./touch.js";

const CONNECT_LIMIT = 40e3;
/** The most CSS pixels that one of the screen's may cover. */
const MAX_SCALE = 1.5;
/** Unlike a normal close, this one hands nothing back. */
const STEPPING_AWAY = 4000;
/** How often, and how many times, the picture is checked for what a key did. */
const ECHO_PAUSE = 250, ECHO_CHECKS = 12;
/** A window that is being resized is fitted once it has been still for this long. */
const RESIZE_PAUSE = 200;
/** The height of Chromium's tabs and address. A view with no room for all starts below them. */
const BROWSER_BARS = 87;

const byTouch = () => matchMedia("(pointer: coarse)").matches;

export class Screen {
  /**
   * @param {HTMLElement} viewport
   * @param {{notify: import("./notices.js").Notify, leave: () => void, touched: () => void, resized: () => void}} host
   * leave moves the focus off the screen, and touched reports a click by a watcher.
   */
  constructor(viewport, host) {
    this.viewport = viewport;
    this.host = host;
    /** @type {RFB | null} */
    this.rfb = null;
    /** @type {WebSocket | null} */
    this.socket = null;
    /** @type {HTMLElement | null} */
    this.surface = null;
    /** @type {HTMLCanvasElement | null} */
    this.canvas = null;
    /** Cancels a connection that is not up yet. */
    this.abandon = () => {};
    this.dropped = () => {};
    this.holding = false;
    /** Whether the display takes this window's shape, as the browser's does during a take. */
    this.fitted = false;
    /** Counts the user's clicks and keys. */
    this.acts = 0;
    this.input = false;
    /** @type {import("./sight.js").Point | null} where the user last clicked or typed */
    this.spot = null;
    this.echoChecks = 0;
    this.zoom = 1;
    /** What suits the line. Each stream starts with what the last one found. */
    this.quality = { qualityLevel: 8, compressionLevel: 2 };
    this.keyboard = new Keyboard(this);
    this.clipboard = new Clipboard(this);
    viewport.after(this.keyboard.field);
    listenForTouch(this);
    viewport.addEventListener("mousedown", event => {
      if (!event.isTrusted) return;
      event.preventDefault();
      if (!this.input) return host.touched();
      this.keyboard.field.focus({ preventScroll: true });
      this.aim({ x: event.clientX, y: event.clientY }, event.button);
      this.keyboard.holdModifiersOf(event);
    }, true);
    viewport.addEventListener("mouseup", () => {
      this.clipboard.expectCopy(); // it may be on "Copy" in a menu
      setTimeout(releaseCapture); // noVNC misses this one in full screen
    }, true);
    this.reshaped = new MutationObserver(() => this.resetZoom());
    let resizing = 0;
    // A keyboard that rises leaves a zoomed picture as large as it was, and the field in view.
    new ResizeObserver(() => {
      const { canvas, surface } = this, wanted = this.zoom > 1 || this.tooSmall();
      clearTimeout(resizing);
      resizing = setTimeout(host.resized, RESIZE_PAUSE);
      this.setZoom(wanted && canvas && surface ? surface.offsetWidth / canvas.width / this.fitScale() : 1);
      if (this.spot) this.reveal(this.spot);
    }).observe(viewport, { box: "border-box" });
  }

  /**
   * Reports whether it connected, even if it has dropped since. The old picture stays until the first frame has come.
   * @param {string} url @param {string[]} wsProtocols @param {() => void} dropped
   * @returns {Promise<boolean>}
   */
  connect(url, wsProtocols, dropped) {
    this.abandon();
    this.dropped = () => {}; // the worker ends the old stream now
    const surface = h("div", { class: "surface pending" });
    this.viewport.append(surface);
    const socket = new WebSocket(url, wsProtocols);
    adaptQuality(socket, () => rfb, this.quality);
    const rfb = new RFB(surface, socket, {});
    Object.assign(rfb, { viewOnly: true, focusOnClick: false, scaleViewport: true, background: "transparent", ...this.quality });
    return new Promise(resolve => {
      /** @param {boolean} connected */
      const settle = connected => {
        clearTimeout(limit);
        this.abandon = () => {};
        resolve(connected);
      };
      const abandon = this.abandon = () => {
        settle(false);
        surface.remove();
        socket.close(STEPPING_AWAY);
        rfb.disconnect();
      };
      const limit = setTimeout(abandon, CONNECT_LIMIT);
      let greeted = false;
      rfb.addEventListener("connect", async () => {
        greeted = true;
        clearTimeout(limit);
        await firstFrame(surface);
        if (this.abandon !== abandon) return;
        settle(true);
        this.adopt(rfb, surface);
        this.socket = socket;
        this.dropped = dropped;
      });
      rfb.addEventListener("disconnect", () => {
        if (this.abandon === abandon) {
          if (greeted) this.hangUp();
          settle(greeted);
          surface.remove();
        }
        if (this.rfb !== rfb) return;
        this.rfb = null;
        this.freeze();
        this.dropped();
      });
      rfb.addEventListener("clipboard", event => this.clipboard.received(/** @type {CustomEvent} */ (event).detail.text));
    });
  }

  /** @param {RFB} rfb @param {HTMLElement} surface */
  adopt(rfb, surface) {
    const { scrollLeft, scrollTop } = this.viewport, old = this.canvas;
    this.hangUp();
    this.surface?.remove();
    this.rfb = rfb;
    this.surface = surface;
    this.canvas = surface.querySelector("canvas");
    this.reshaped.disconnect();
    if (this.canvas) this.reshaped.observe(this.canvas, { attributeFilter: ["width", "height"] });
    rfb.viewOnly = !this.input;
    surface.classList.remove("pending");
    if (old?.width !== this.canvas?.width || old?.height !== this.canvas?.height) return this.resetZoom();
    this.setZoom(this.zoom);
    this.viewport.scrollTo(scrollLeft, scrollTop);
  }

  /** noVNC removes its canvas at a disconnect; this puts the last picture back. */
  freeze() {
    if (this.surface && this.canvas) this.surface.replaceChildren(h("div", { class: "frozen" }, this.canvas));
  }

  /**
   * Ends the stream, and keeps its last picture.
   * @param {boolean} [handBack]
   */
  hangUp(handBack) {
    const { rfb, socket } = this;
    this.rfb = null;
    if (!rfb || !socket) return;
    socket.close(handBack ? 1000 : STEPPING_AWAY);
    rfb.disconnect();
    this.freeze();
  }

  /** @param {boolean} handBack */
  disconnect(handBack) {
    this.abandon();
    this.hangUp(handBack);
    this.viewport.replaceChildren();
    this.surface = this.canvas = null;
  }

  /** @param {boolean} holding whether the take is this viewer's @param {boolean} input whether it passes now, which the worker enforces too @param {boolean} app */
  setDriving(holding, input, app) {
    if (input !== this.input) {
      this.keyboard.reset();
      this.input = input;
      this.keyboard.updateField();
      if (this.rfb) this.rfb.viewOnly = !input;
    }
    const fitted = holding && !app;
    if (holding === this.holding && fitted === this.fitted) return;
    Object.assign(this, { holding, fitted });
    this.resetZoom();
  }

  /** On a phone, an app's whole window is too small to aim at. */
  tooSmall() {
    return this.holding && !this.fitted && this.fitScale() < 0.45;
  }

  resetZoom() {
    this.spot = null;
    this.setZoom(this.tooSmall() ? this.fillZoom() : 1);
    if (this.fitted) this.viewport.scrollTo(0, BROWSER_BARS);
  }

  /**
   * The shape that the display should take. A soft keyboard changes the view and not the page, as in a phone's own browser.
   * @param {import("./api.js").Room | null} last @returns {import("./api.js").Room | null} last, if that still holds
   */
  room(last) {
    const { offsetWidth: width, offsetHeight: height } = this.viewport, scale = devicePixelRatio;
    const keyboard = last && byTouch() && (height < last.height || this.keyboard.field.matches(":focus"));
    return !width || !height || last && last.width === width && last.scale === scale && (last.height === height || keyboard) ? last : { width, height, scale };
  }

  /**
   * Comes before a press of the mouse, which may move the caret or open a menu.
   * @param {{x: number, y: number}} at @param {number} button
   */
  aim({ x, y }, button) {
    if (!this.input || !this.surface) return;
    const box = this.surface.getBoundingClientRect();
    this.spot = { x: (x - box.left) / box.width, y: (y - box.top) / box.height };
    this.acts++;
    this.stopFollowing();
    this.keyboard.empty();
    if (button === 2) this.clipboard.renew();
  }

  /** @param {import("./sight.js").Point} point @param {number} [margin] the part of the view to keep between it and each edge */
  reveal({ x, y }, margin = 0.2) {
    if (!this.surface) return;
    const frame = this.viewport.getBoundingClientRect(), box = this.surface.getBoundingClientRect();
    /** @param {number} at @param {number} size */
    const excess = (at, size) => at - Math.max(size * margin, Math.min(at, size * (1 - margin)));
    this.viewport.scrollBy(excess(box.left + x * box.width - frame.left, frame.width), excess(box.top + y * box.height - frame.top, frame.height));
  }

  /** Keeps what is typed in view, also in a field that Tab has led to. */
  async followTyping() {
    const following = this.echoChecks > 0;
    if (!this.viewport.classList.contains("zoomed") || !this.canvas) return;
    this.echoChecks = ECHO_CHECKS;
    if (following) return;
    for (let before = glance(this.canvas); this.echoChecks > 0;) {
      await new Promise(resolve => setTimeout(resolve, ECHO_PAUSE));
      if (--this.echoChecks === 0 || !this.canvas) continue;
      const after = glance(this.canvas), end = endOfTyping(before, after);
      if (end) this.reveal(this.spot = end);
      before = after;
    }
  }

  /** The view must not move under a finger. */
  stopFollowing() {
    this.echoChecks = Math.min(this.echoChecks, 1);
  }

  /** A phone's keyboard would cover the screen, so there the user asks for it. */
  focus() {
    if (!byTouch()) this.keyboard.field.focus({ preventScroll: true });
  }

  fitScale() {
    const { canvas, viewport } = this;
    if (!canvas || !canvas.width) return 1;
    // Under a finger a page keeps its width, and the view moves over it.
    return Math.min(viewport.offsetWidth / canvas.width, this.fitted && byTouch() ? Infinity : viewport.offsetHeight / canvas.height);
  }

  fillZoom() {
    return 0.75 / this.fitScale();
  }

  toggleZoom() {
    this.setZoom(this.zoom > 1 ? 1 : Math.max(this.fillZoom(), 1.5));
  }

  /** @param {number} zoom 1 fits the screen @param {{x: number, y: number}} [around] a point that stays put */
  setZoom(zoom, around) {
    const { canvas, surface, viewport } = this;
    const fit = this.fitScale();
    if (!canvas || !surface || !fit) return;
    const frame = viewport.getBoundingClientRect(), before = surface.getBoundingClientRect();
    const { x, y } = around || { x: frame.left + frame.width / 2, y: frame.top + frame.height / 2 };
    this.zoom = Math.max(1, Math.min(zoom, MAX_SCALE / fit));
    surface.style.width = `${Math.floor(canvas.width * fit * this.zoom)}px`;
    surface.style.height = `${Math.floor(canvas.height * fit * this.zoom)}px`;
    viewport.classList.toggle("zoomed", this.zoom > 1 || surface.offsetHeight > viewport.offsetHeight);
    const after = surface.getBoundingClientRect();
    if (!before.width || !before.height) return;
    viewport.scrollBy(after.left + (x - before.left) / before.width * after.width - x, after.top + (y - before.top) / before.height * after.height - y);
  }

  /**
   * Gives noVNC a mouse event.
   * @param {string} type
   * @param {{x: number, y: number}} at
   * @param {WheelEventInit} [init]
   */
  mouse(type, at, init) {
    if (!this.input || !this.canvas) return;
    this.canvas.dispatchEvent(new (type === "wheel" ? WheelEvent : MouseEvent)(type, { clientX: at.x, clientY: at.y, cancelable: true, ...init }));
    releaseCapture();
  }
}
