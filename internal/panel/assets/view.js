// The panel's layout, and how it follows a connection.
import { NO_DESK, messageOf } from "./api.js";
import { button, h, icon, iconButton, ignoreStrayClicks, setText } from "./dom.js";
import { Downloads } from "./downloads.js";
import { listenForDrops, placed } from "./drops.js";
import { Notices } from "./notices.js";
import { MAX_NOTE, Requests, hintOfRequests } from "./requests.js";
import { Side } from "./side.js";
import { Site } from "./site.js";
import { COVERS, LABELS, NOTHING_OPEN } from "./status.js";
import { Uploads } from "./uploads.js";

/**
 * @typedef {import("./connection.js").Connection} Connection
 * @typedef {import("./status.js").Status} Status
 * @typedef {{connection: Connection | null, screen: import("./screen.js").Screen | null,
 *   start(): unknown, close(): unknown, pick(agent: string): unknown, emit(type: string, detail: object): void}} Actions
 */

export class View {
  /** @param {Actions} actions */
  constructor(actions) {
    this.actions = actions;
    this.notices = new Notices();
    this.uploads = new Uploads(text => this.notices.notify(text), () => {
      this.notices.clear();
      this.withScreen(screen => screen.focus());
    });
    this.side = new Side({
      session: () => actions.connection && actions.connection.session,
      notices: this.notices,
      show: app => this.show(app),
      rewatch: () => actions.connection?.refresh(),
    });
    this.downloads = new Downloads(this.side.host, file => this.side.files.upload([placed(file)], []));

    this.name = h("h1");
    /** @type {HTMLSelectElement} */
    this.picker = h("select", { "aria-label": "Agent", hidden: true, change: () => actions.pick(this.picker.value) });
    this.status = h("p", { class: "status", role: "status" });
    this.zoom = iconButton("Zoom", "zoom", () => this.withScreen(screen => screen.toggleZoom()));
    this.details = iconButton("Activity and files", "side", () => this.toggleSide());
    this.pause = iconButton("Pause the agent", "pause", event => {
      // A double click must not undo itself.
      if (/** @type {MouseEvent} */ (event).detail < 2) this.withConnection(connection => connection.setPaused(!connection.desk.paused));
    });
    this.stop = iconButton("Stop", "power", () => this.confirmStop());
    this.close = iconButton("Close", "close", () => actions.close());
    const header = h("header", {},
      h("div", { class: "who" }, h("span", { class: "avatar" }, icon("screen")), h("div", {}, this.name, this.picker, this.status)),
      h("div", { class: "tools" }, this.zoom, this.details, iconButton("Full screen", "expand", () => this.toggleFullScreen()), this.pause, this.stop, this.close));

    this.requests = new Requests({ notices: this.notices, take: request => this.takeControl(request), decline: (note, request) => this.decline(note, request),
      session: () => this.actions.connection && this.actions.connection.session, refresh: () => actions.connection?.refresh() });
    this.site = new Site(this.requests.element, () => this.bar.focus({ preventScroll: true }));
    this.exposed = h("div", { class: "banner", role: "note", hidden: true }, icon("warning"),
      h("p", {}, "The agent can see and use this app, even while you have control. Do not type a password here."),
      button("Back to the browser", () => this.show("")));
    this.unconfined = h("div", { class: "banner", role: "note", hidden: true }, icon("warning"),
      h("p", {}, "On this computer the agent's commands can read what you type, passwords included. Its operator has allowed that."));
    this.devtools = h("div", { class: "banner", role: "note", hidden: true }, icon("warning"),
      h("p", {}, "This is the DevTools profile. The agent's scripts can read all that you type in it, passwords included."));

    this.viewport = h("div", { class: "viewport", role: "img", "aria-label": "The computer's screen" });
    this.cover = h("div", { class: "cover" });
    this.covered = "";
    const stage = h("div", { class: "stage" }, this.viewport, this.uploads.element, this.cover, this.notices.element);

    // Each of these has a place of its own, which no other takes.
    this.take = button("Take control", () => this.takeControl(), "primary take", "pointer");
    this.hint = h("p", { class: "hint" });
    this.cancel = button("Cancel", () => this.withConnection(connection => connection.cancelTake()), "cancel");
    this.note = h("input", { placeholder: "Note for the agent", "aria-label": "Note for the agent", maxlength: MAX_NOTE, autocomplete: "off", enterkeyhint: "send" });
    /** The note of a hand-back that got no answer. */
    this.unconfirmed = "";
    this.resume = h("button", { class: "primary resume" }, icon("play"), h("span"));
    this.bar = h("form", { class: "bar", tabindex: -1, submit: event => this.handBack(event) }, this.take, this.hint, this.cancel, this.note, this.resume);

    /** @type {HTMLElement} */
    this.root = h("section", { class: "panel", "aria-label": "Computer", tabindex: -1, hidden: true }, header,
      h("div", { class: "body" }, h("div", { class: "banners" }, this.exposed, this.unconfined, this.devtools, this.site.requests),
        this.site.element, stage, this.touchKeys(), this.bar, this.side.element),
      h("slot", { name: "footer" }), this.requests.announcement, this.requests.sheet.element, this.notices.dialog);
    ignoreStrayClicks(this.root);
    listenForDrops(this.root, (files, target) => files.then(found => this.dropped(found, target), error => this.notices.notify(messageOf(error))));
    // noVNC hides the pointer on a device with a touch screen, and draws none inside a component.
    this.root.classList.toggle("touch", navigator.maxTouchPoints > 0);
    new ResizeObserver(() => this.describeSide()).observe(this.side.element);
  }

  /** @param {(connection: Connection) => unknown} run */
  withConnection(run) {
    if (this.actions.connection) run(this.actions.connection);
  }

  /** @param {(screen: import("./screen.js").Screen) => unknown} run */
  withScreen(run) {
    if (this.actions.screen) run(this.actions.screen);
  }

  /** What a phone's keyboard lacks. */
  touchKeys() {
    /** @param {string} label @param {(screen: import("./screen.js").Screen) => unknown} run @param {import("./dom.js").Icon} [picture] */
    const key = (label, run, picture) => button(label, () => this.withScreen(run), "", picture);
    // Pressing one must not take the focus, which would close the keyboard.
    return h("div", { class: "touch-keys", role: "group", "aria-label": "Keys", mousedown: event => event.preventDefault() },
      key("Keyboard", ({ keyboard }) => keyboard.toggle(), "keyboard"),
      key("Tab", ({ keyboard }) => keyboard.pressNamed("tab")),
      key("Esc", ({ keyboard }) => keyboard.pressNamed("escape")),
      key("Copy", ({ clipboard }) => clipboard.copySelection()),
      key("Paste", ({ clipboard }) => clipboard.pasteFromDevice()));
  }

  /** @param {import("./drops.js").Placed[]} files @param {Element} target */
  async dropped(files, target) {
    const { side, uploads, notices } = this, holding = this.actions.connection?.holding;
    if (holding && !side.element.contains(target)) {
      if (uploads.chooser) return uploads.send(files.map(({ file }) => file), files.map(({ path }) => path.join("/")));
      const words = "The page is not asking for a file: to give it one, click its upload button first. What you add to the workspace, the agent can read.";
      if (!await notices.ask("Add to the workspace?", [h("p", {}, words)], { add: "Add", "": "Cancel" })) return;
    }
    if (side.selected !== 1) side.files.forget();
    side.select(1);
    if (!holding) this.root.dataset.side = "open";
    return side.files.upload(files);
  }

  toggleSide() {
    this.root.dataset.side = this.side.element.offsetParent ? "closed" : "open";
  }

  describeSide() {
    this.details.setAttribute("aria-expanded", String(Boolean(this.side.element.offsetParent)));
  }

  async toggleFullScreen() {
    if (document.fullscreenElement) return document.exitFullscreen();
    // An iPhone has no full screen for an element, so there the panel covers the page.
    if (!document.fullscreenEnabled) return this.root.classList.toggle("expanded");
    return this.root.requestFullscreen().catch(() => this.root.classList.toggle("expanded"));
  }

  leaveFullScreen() {
    this.root.classList.remove("expanded");
    if (this.root.matches(":fullscreen")) document.exitFullscreen();
  }

  /** Most phones lay their keyboard over a page, and do not make the page smaller. */
  stayAboveKeyboard() {
    const seen = /** @type {VisualViewport} */ (visualViewport), { top, bottom } = this.root.getBoundingClientRect();
    const raised = seen.scale < 1.01 && seen.height < innerHeight - 100 && this.root.matches(":focus-within");
    this.root.style.paddingBlock = raised ? `${Math.max(0, seen.offsetTop - top)}px ${Math.max(0, bottom - seen.offsetTop - seen.height)}px` : "";
  }

  async confirmStop() {
    const { connection } = this.actions;
    const choice = await this.notices.ask("Stop the computer?", [h("p", {}, "The browser closes. Files and sign-ins are kept. The agent's next action starts it again, unless you pause the agent first.")], { "": "Cancel", stop: "Stop computer" });
    if (choice && connection) connection.stop();
  }

  /** @param {string} [request] */
  async takeControl(request) {
    const { connection } = this.actions;
    if (!connection) return;
    this.notices.clear();
    this.bar.focus({ preventScroll: true });
    // The agent asks about its browser, and can watch an app.
    if (connection.app && connection.desk.help) await connection.show("");
    await connection.take(request);
    // Unless the user has put the focus elsewhere meanwhile.
    if (connection.holding && this.focused() === this.bar) this.withScreen(screen => screen.focus());
  }

  /** @param {string} app a GUI app's id, or "" for the browser */
  async show(app) {
    const { connection } = this.actions;
    if (!connection) return;
    this.bar.focus({ preventScroll: true });
    await connection.show(app);
    if (connection.holding && connection.app === app && this.focused() === this.bar) this.withScreen(screen => screen.focus());
  }

  /** @param {string} note @param {string} request */
  async decline(note, request) {
    const { connection } = this.actions;
    if (!connection) throw new Error("The panel is not connected.");
    await connection.decline(note, request);
    this.actions.emit("resume", { agent: connection.agent, note });
  }

  /** @param {Event} event */
  handBack(event) {
    event.preventDefault();
    if (this.uploads.sending) return this.notices.notify("Your files are still on their way to the page. Wait for them, or cancel them first.");
    const note = this.unconfirmed = this.note.value.trim();
    this.withConnection(connection => connection.release(note, () => {
      this.note.value = this.unconfirmed = "";
      this.actions.emit("resume", { agent: connection.agent, note });
    }));
  }

  /** A note ends with its take. */
  returnNote() {
    const note = this.note.value.trim();
    if (note) this.notices.keep(`${note === this.unconfirmed ? "Your note may not have reached the agent" : "Your note was not sent"}: “${note}”`);
    this.note.value = this.unconfirmed = "";
  }

  focused() {
    return /** @type {ShadowRoot} */ (this.root.getRootNode()).activeElement;
  }

  /** @param {string[]} agents @param {string} agent */
  renderAgents(agents, agent) {
    this.picker.hidden = agents.length < 2;
    this.name.classList.toggle("unseen", !this.picker.hidden);
    setText(this.name, agent || "Computer");
    this.picker.replaceChildren(...agents.map(name => h("option", { selected: name === agent }, name)));
  }

  /** @param {Status} status @param {string} detail @param {Connection | null} connection */
  render(status, detail, connection) {
    const desk = connection ? connection.desk : NO_DESK;
    const { holding = false, pending = "", phase = "", app = "", agent = "" } = connection || {};
    const live = phase === "live", absent = live && !holding && !pending && desk.driver === "absent";
    const focused = this.focused();
    this.root.dataset.status = status;
    this.root.classList.toggle("asking", Boolean(desk.help) || absent);
    this.root.classList.toggle("holding", holding);
    this.root.classList.toggle("absent", absent);
    this.root.classList.toggle("paused", Boolean(desk.paused));
    setText(this.status, desk.paused && status === "watching" ? "Paused" : absent || desk.help && status === "watching" ? "Waiting for you" : LABELS[status]);
    this.pause.setAttribute("aria-pressed", String(Boolean(desk.paused)));
    setText(/** @type {Element} */ (this.resume.lastElementChild), desk.paused ? "Hand back" : "Resume agent");
    this.pause.disabled = this.stop.disabled = this.zoom.disabled = !live;
    this.close.disabled = status === "closed";
    this.exposed.hidden = !(live && app);
    this.unconfined.hidden = !desk.unconfined;
    this.devtools.hidden = !desk.devtools || Boolean(app);
    this.requests.render(desk, agent, status === "watching" && !pending);

    this.renderCover(live && !desk.browser_open && !app && !holding ? NOTHING_OPEN : COVERS[status], detail);

    if (!holding) this.returnNote();
    this.bar.hidden = !live && !holding && status !== "reconnecting";
    this.site.element.hidden = this.bar.hidden;
    this.site.render(desk, app, holding);
    this.take.hidden = holding && status !== "waiting";
    this.take.disabled = status !== "watching" || Boolean(pending);
    this.cancel.hidden = status !== "waiting";
    this.cancel.disabled = holding;
    this.note.hidden = !this.take.hidden;
    this.note.readOnly = pending === "release";
    this.resume.hidden = this.note.hidden && !absent;
    this.resume.disabled = !live || Boolean(pending);
    setText(this.hint, connection && live ? hintFor(status, connection) : "");
    // When a control goes, the focus stays in the panel, where the keys that follow press nothing.
    if (focused && (focused.matches(":disabled") || !focused.getClientRects().length)) (this.bar.hidden ? this.root : this.bar).focus({ preventScroll: true });

    this.uploads.render(status === "controlling" && connection ? connection.session : null, desk.chooser);
    this.downloads.render(desk.downloads || [], this.actions.screen?.acts || 0);
    this.side.render(connection ? connection.activities : [], desk);
  }

  /** @param {import("./status.js").Cover | undefined} cover @param {string} detail */
  renderCover(cover, detail) {
    const covered = JSON.stringify([cover, detail]);
    if (covered === this.covered) return;
    this.covered = covered;
    this.cover.hidden = !cover;
    if (!cover) return this.cover.replaceChildren();
    const text = h("p", { role: detail ? "alert" : false }, detail || cover.text);
    this.cover.replaceChildren(h("div", {},
      cover.picture ? h("span", { class: "emblem" }, icon(cover.picture)) : h("span", { class: "spinner", role: "progressbar", "aria-label": cover.title }),
      h("h2", {}, cover.title),
      cover === COVERS["signed-out"] ? h("slot", { name: "signed-out" }, text) : text,
      cover.action && button(cover.action, () => this.actions.start(), "primary")));
  }
}

/** @param {Status} status @param {Connection} connection */
function hintFor(status, { pending, desk, activities }) {
  if (pending === "release") return "Handing back…";
  if (status === "waiting") return desk.waiting === "you" ? "Waiting for the agent's current action to finish…" : "Taking control…";
  if (status === "controlling") return matchMedia("(pointer: coarse)").matches ? "The agent cannot see the browser." : "Shift+Escape leaves the screen. The agent cannot see the browser.";
  if (status === "other-viewer") return "You can take control when the other viewer hands back.";
  if (desk.driver === "absent") return "A take lost its connection. The agent is locked out for up to two minutes.";
  if (desk.paused) return "The agent and its commands stand still. Press the pause button again to let them go on.";
  if (desk.requests) return hintOfRequests(desk.requests);
  const latest = activities[activities.length - 1];
  return latest && !latest.by_user ? `Agent: ${latest.words}` : "You are watching. Take control to click and type.";
}
