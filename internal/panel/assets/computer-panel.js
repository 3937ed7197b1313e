// The <computer-panel> element.
import { ApiError, httpStatusOf, messageOf, whoAmI } from "./api.js";
import { Connection } from "./connection.js";
import { h } from "./dom.js";
import gateway from "./gateway.js";
import { statusOf } from "./status.js";
import { View } from "./view.js";

/**
 * @typedef {import("./api.js").Credential} Credential
 * @typedef {(wanted: {agent: string}) => Credential | Promise<Credential>} CredentialSource
 * @typedef {{status: import("./status.js").Status, agent: string, help: string | null, detail: string}} State
 */

/** All that an element does. It is kept apart so that the element shows only its documented members. */
class Panel {
  /** @param {ComputerPanel} element */
  constructor(element) {
    this.element = element;
    /** @type {Connection | null} */
    this.connection = null;
    /** @type {import("./screen.js").Screen | null} */
    this.screen = null;
    /** @type {State} */
    this.state = { status: "closed", agent: "", help: null, detail: "" };
    /** Counts starts and ends, so that a start that was overtaken gives up. */
    this.turn = 0;
    /** @type {string[]} the requests that the app has been told of */
    this.announced = [];
    this.view = new View(this);
    // Keys that come before the screen has the focus may be a password's, and are not for the app's shortcuts or composer.
    for (const type of ["keydown", "keypress", "keyup"]) {
      this.view.root.addEventListener(type, event => { if (this.connection?.holding || this.connection?.pending) event.stopPropagation(); });
    }
    const reveal = () => { this.view.root.hidden = false; };
    element.attachShadow({ mode: "open" }).append(
      h("link", { rel: "stylesheet", href: `${gateway}/computers/panel/panel.css`, load: reveal, error: reveal }), this.view.root);
    this.inPage = new AbortController();
  }

  /** Listens to the page for as long as the element is in it. */
  join() {
    const { signal } = this.inPage = new AbortController();
    addEventListener("pagehide", () => this.halt(), { signal });
    addEventListener("pageshow", event => event.persisted && this.start(this.state.status === "closed"), { signal });
    for (const type of ["resize", "scroll"]) if (visualViewport) visualViewport.addEventListener(type, () => this.view.stayAboveKeyboard(), { signal });
  }

  /** @param {string} type @param {object} [detail] */
  emit(type, detail) {
    this.element.dispatchEvent(new CustomEvent(type, { detail }));
  }

  /** @param {State["status"]} status @param {string} [detail] */
  show(status, detail = "") {
    const { connection, state: before } = this;
    this.view.render(status, detail, connection);
    this.state = { status, detail, agent: connection ? connection.agent : this.element.agent, help: connection && connection.desk.help || null };
    if (JSON.stringify(this.state) !== JSON.stringify(before)) this.emit("statechange", this.state);
    if (!connection || !connection.desk.version) return;
    const { announced } = this, requests = connection.desk.requests || [];
    this.announced = requests.map(({ id }) => id);
    for (const { id, reason } of requests) if (!announced.includes(id)) this.emit("help", { agent: connection.agent, reason });
  }

  /** Hands nothing back, since the user may well mean to return. */
  halt() {
    const { connection } = this;
    this.turn++;
    this.connection = null;
    if (connection) connection.end("closed");
  }

  /** @param {string} agent @returns {Promise<Credential>} */
  async credentialFor(agent) {
    try {
      const given = this.element.credential ? await this.element.credential({ agent }) : null;
      if (typeof given !== "string") return given || null;
      // A route that fails may give its error page for a token.
      if (/^[\w.~+/=-]*$/.test(given.trim())) return given.trim();
      throw new Error("what it got is not a token.");
    } catch (error) {
      throw new ApiError(500, `This app could not sign you in: ${messageOf(error)}`);
    }
  }

  async loadScreen() {
    const { Screen } = await import("./screen.js").catch(() => {
      throw new Error("noVNC did not load. Reload the page; if that does not help, the gateway needs noVNC installed, or novnc_dir set.");
    });
    const { view } = this;
    this.screen = this.screen || new Screen(view.viewport, {
      notify: (text, action) => view.notices.notify(text, action),
      leave: () => view.note.focus(),
      resized: () => this.connection?.fit(),
      touched: () => {
        // What is typed next is meant for the screen, and must not go on in another field.
        view.root.focus({ preventScroll: true });
        if (this.state.status === "watching") view.notices.notify("You are only watching. Take control to click and type.");
        if (this.state.status === "waiting") view.notices.notify("That click came too early. Click again once you are driving.");
      },
    });
    return this.screen;
  }

  /** @param {boolean} [closed] to hear of requests, and show no screen */
  async start(closed = false) {
    this.halt();
    const { turn, element, view } = this;
    view.renderAgents(element.agents || [], element.agent);
    view.side.files.forget();
    this.show(closed ? "closed" : "starting");
    try {
      const [screen, first] = await Promise.all([this.loadScreen(), this.credentialFor(element.agent)]);
      const isMatrix = first && typeof first === "object";
      // Opening the session says what is wrong, if this fails.
      const agents = element.agents || (isMatrix ? [] : await whoAmI(first || undefined).then(me => me.agents, () => []));
      if (turn !== this.turn) return;
      const agent = element.agent || agents[0] || "";
      view.renderAgents(agent && !agents.includes(agent) ? [agent, ...agents] : agents, agent);
      // The first credential is used once, as asking for another may cost the app a request.
      const unused = agent === element.agent || isMatrix ? [first] : [];
      /** @type {Connection} */
      const connection = new Connection({
        screen,
        credential: async () => (unused.length ? unused.pop() : this.credentialFor(agent)),
        folder: () => view.side.watched(),
        changed: () => this.connection === connection && this.show(statusOf(connection), connection.detail),
        notify: text => view.notices.notify(text),
      }, agent);
      this.connection = connection;
      await (closed ? connection.close() : connection.connect());
    } catch (error) {
      if (turn === this.turn && !closed) this.show(httpStatusOf(error) === 401 ? "signed-out" : "failed", messageOf(error));
    }
  }

  close() {
    this.view.leaveFullScreen();
    if (this.connection && !this.connection.ended) this.connection.close();
    else if (this.element.isConnected) this.start(true);
    this.emit("close");
  }

  /** @param {string} agent */
  pick(agent) {
    this.element.agent = agent;
  }
}

/** @type {WeakMap<ComputerPanel, Panel>} */
const panels = new WeakMap();

/** @param {ComputerPanel} element */
const panelOf = element => /** @type {Panel} */ (panels.get(element));

/**
 * Waits for the script that is setting the element up.
 * @param {ComputerPanel} element
 */
function startSoon(element) {
  const panel = panelOf(element), turn = ++panel.turn;
  setTimeout(() => turn === panel.turn && element.isConnected && panel.start());
}

export class ComputerPanel extends HTMLElement {
  static get observedAttributes() {
    return ["agent"];
  }

  constructor() {
    super();
    // An app may have set these before this module loaded.
    const early = /** @type {{credential?: CredentialSource, agents?: string[]}} */ (/** @type {unknown} */ (this));
    /** @type {CredentialSource | null} called for each new session */
    this.credential = early.credential || null;
    /** @type {string[] | null} the picker's choices; by default the gateway is asked */
    this.agents = early.agents || null;
    panels.set(this, new Panel(this));
  }

  get agent() {
    return this.getAttribute("agent") || "";
  }

  set agent(name) {
    this.setAttribute("agent", name);
  }

  get state() {
    return { ...panelOf(this).state };
  }

  /** Connects, or connects afresh. */
  open() {
    panelOf(this).start();
  }

  /** Disconnects, and hands back any control. */
  close() {
    panelOf(this).close();
  }

  connectedCallback() {
    const early = Object.getOwnPropertyDescriptor(this, "agent");
    if (early && Reflect.deleteProperty(this, "agent")) this.agent = early.value;
    panelOf(this).join();
    startSoon(this);
  }

  disconnectedCallback() {
    panelOf(this).inPage.abort();
    panelOf(this).halt();
    panelOf(this).show("closed");
  }

  /** @param {string} _name @param {string | null} before @param {string | null} after */
  attributeChangedCallback(_name, before, after) {
    if (before !== after) startSoon(this);
  }
}

if (!customElements.get("computer-panel")) customElements.define("computer-panel", ComputerPanel);
