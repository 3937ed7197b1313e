// One viewing of one computer, until end(). Who drives is the worker's word; this adds only what the user has asked for.
import { ApiError, NO_DESK, Session, httpStatusOf, messageOf, stateWithoutSession } from "./api.js";

/** After the last of these the panel says that it has failed, and goes on trying at that pace. */
const RETRY_DELAYS = [0, 500, 1000, 2000, 4000, 4000, 8000, 8000, 8000, 8000, 15000];
/** A session with less than this left is renewed before a take, since its end would interrupt control. */
const RENEW_BEFORE_TAKE = 15 * 60e3;
const HIDDEN_POLL = 3000, SLOW_POLL = 10e3, POLL_LIMIT = 40e3;
const MAX_ACTIVITIES = 200;

/**
 * @typedef {"starting" | "live" | "reconnecting" | "stopping" | "stopped" | "closed" | "signed-out" | "failed"} Phase
 * @typedef {import("./api.js").Desk} Desk
 * @typedef {import("./api.js").Credential} Credential
 * @typedef {object} Host
 * @property {() => Promise<Credential>} credential
 * @property {import("./screen.js").Screen} screen
 * @property {() => string} folder the one whose changes are wanted
 * @property {() => void} changed
 * @property {(text: string) => void} notify
 */

/** @param {number} ms */
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

/** @param {unknown} error */
const outOfReach = error => [0, 502, 504].includes(httpStatusOf(error));

/** @param {unknown} error */
const mayPass = error => outOfReach(error) || httpStatusOf(error) >= 500;

export class Connection {
  /** @param {Host} host @param {string} agent */
  constructor(host, agent) {
    this.host = host;
    this.agent = agent;
    /** @type {Phase} */
    this.phase = "starting";
    /** Why the phase is what it is. */
    this.detail = "";
    this.ended = false;
    /** @type {Session | null} */
    this.session = null;
    /** @type {Credential} the latest */
    this.credential = undefined;
    /** @type {Desk} */
    this.desk = NO_DESK;
    /** The last worker that answered. */
    this.boot = "";
    /** @type {import("./api.js").Activity[]} */
    this.activities = [];
    /** The GUI app on show, or "" for the browser. */
    this.app = "";
    /** The one whose picture is there. Input waits while that is another. */
    this.streamed = "";
    /** One that went while it was on show. It comes back by itself, though never under a user who drives. */
    this.lostApp = "";
    /** @type {"" | "take" | "release"} what the worker has not answered yet */
    this.pending = "";
    /** Whether the take is this viewer's. It outlasts a lost stream, for as long as the worker waits. */
    this.holding = false;
    /** Whether the gateway has been out of reach since the last stream began. */
    this.cutOff = false;
    /** @type {import("./api.js").Room | null} what the display was last asked to fit */
    this.room = null;
    this.fitting = Promise.resolve();
    this.taking = new AbortController();
    this.polling = new AbortController();
    this.nextPoll = 0;
    /** @type {Promise<void> | null} */
    this.connecting = null;
  }

  /** @param {Partial<Pick<Connection, "phase" | "detail" | "pending" | "holding" | "desk" | "app" | "streamed">>} changes */
  update(changes) {
    if (this.ended) return;
    Object.assign(this, changes);
    const input = this.phase === "live" && this.desk.driver === "you" && !this.pending && this.streamed === this.app;
    this.host.screen.setDriving(this.holding, input, Boolean(this.app));
    this.host.changed();
  }

  wantsScreen() {
    return !this.ended && !["stopping", "stopped", "closed"].includes(this.phase);
  }

  /** @param {Phase} phase @param {boolean} [handBack] or else the worker waits for the user to return @param {string} [detail] */
  leaveScreen(phase, handBack = false, detail = "") {
    this.taking.abort();
    this.host.screen.disconnect(handBack);
    if (this.session && (handBack || !this.holding && !this.pending)) this.session.close();
    this.session = null;
    this.update({ phase, detail, pending: "", holding: false });
  }

  /** Goes on hearing of requests. */
  close() {
    this.leaveScreen("closed", true);
    this.refresh();
  }

  /** @param {Phase} phase @param {string} [detail] */
  end(phase, detail) {
    if (this.ended) return;
    this.desk = NO_DESK;
    this.leaveScreen(phase, false, detail);
    this.ended = true;
    this.polling.abort();
  }

  /** @param {unknown} error the gateway's last word */
  refused(error) {
    if (httpStatusOf(error) === 401) this.end("signed-out");
    else this.end("failed", messageOf(error));
  }

  /** Resolves once there is a stream, or none is wanted. */
  connect() {
    if (!this.connecting) this.connecting = this.keepTrying().finally(() => { this.connecting = null; });
    return this.connecting;
  }

  /** A new stream starts with the screen as it is now. One that is open, or opening, may be many frames behind. */
  async connectAnew() {
    await this.connecting;
    await this.connect();
  }

  async keepTrying() {
    for (let tries = 0; ; tries = Math.min(tries + 1, RETRY_DELAYS.length - 1)) {
      if (tries) await sleep(RETRY_DELAYS[tries]);
      if (!this.wantsScreen()) return;
      try {
        if (!this.session) await this.openSession();
        if (this.wantsScreen()) await this.openStream();
        return;
      } catch (error) {
        if (!this.wantsScreen()) return;
        const status = httpStatusOf(error), sessionEnded = this.session && [401, 409].includes(status);
        this.cutOff = this.cutOff || outOfReach(error);
        if (sessionEnded) this.session = null;
        else if (!mayPass(error)) return this.refused(error);
        const failed = status === 500 || tries === RETRY_DELAYS.length - 1;
        this.update({ phase: failed ? "failed" : this.boot ? "reconnecting" : "starting", detail: sessionEnded ? "" : messageOf(error) });
      }
    }
  }

  async openSession() {
    if (this.boot) {
      // A new session would start a computer that somebody has stopped. One that went down with the gateway should start.
      const desk = await this.lookOut("");
      if (!this.wantsScreen()) return;
      if (!desk.running && (desk.boot === this.boot || !this.cutOff)) return this.stopped();
    }
    this.credential = await this.host.credential();
    if (!this.wantsScreen()) return;
    const session = await Session.open(this.credential, this.agent);
    if (!this.wantsScreen()) return session.close();
    this.session = session;
    this.refresh();
  }

  async openStream() {
    const { app, session, host } = this;
    if (!session) return;
    const stream = await session.stream(app);
    if (!this.wantsScreen()) return;
    const connected = await host.screen.connect(stream.url, stream.protocols, () => this.dropped());
    if (connected) {
      this.update({ streamed: app });
      await this.refresh();
    }
    if (!this.wantsScreen()) return;
    if (connected && host.screen.rfb && this.holding && this.desk.driver === "absent") {
      await session.control({ action: "take" });
      await this.refresh();
      if (!this.wantsScreen()) return;
    }
    if (connected && host.screen.rfb) {
      this.cutOff = false;
      return this.update({ phase: "live", detail: "" });
    }
    if (connected) throw new ApiError(503, "The screen's connection was lost.");
    if (app) {
      await this.refresh();
      host.notify("That app's window cannot be shown.");
      this.lostApp = this.runs(app) ? "" : app;
      this.update({ app: "" });
    }
    throw new ApiError(503, "The screen's connection failed. A proxy in between may not allow WebSockets.");
  }

  dropped() {
    // A release closes the stream, and opens the next itself.
    if (this.phase !== "live" || this.pending === "release") return;
    if (this.pending && !this.holding) this.host.notify("The connection dropped while you were taking control. Press Take control again once it is back.");
    this.taking.abort();
    this.update({ phase: "reconnecting" });
    this.connect();
  }

  /** @param {string} seen @param {AbortSignal} [signal] @returns {Promise<Desk>} */
  async lookOut(seen, signal) {
    const ask = () => stateWithoutSession(this.credential, this.agent, seen, signal);
    if (this.credential !== undefined) {
      try {
        return await ask();
      } catch (error) {
        if (![401, 424].includes(httpStatusOf(error))) throw error;
      }
    }
    this.credential = await this.host.credential();
    return ask();
  }

  /**
   * Asks for the state, and goes on asking. It drops the question before it, so that answers never cross.
   * @param {string} [seen] waits for a state other than this one
   */
  async refresh(seen = "") {
    this.polling.abort();
    clearTimeout(this.nextPoll);
    const { session, activities } = this, { signal } = this.polling = new AbortController();
    if (this.ended || !session && this.wantsScreen()) return;
    this.nextPoll = setTimeout(() => this.refresh(), POLL_LIMIT);
    const answer = await (session ? session.state(seen, activities.length ? activities[activities.length - 1].id : "", this.host.folder(), signal) : this.lookOut(seen, signal))
      .then(desk => ({ desk, error: null }), error => ({ desk: null, error }));
    if (signal.aborted) return;
    const { desk, error } = answer, idlePause = session ? HIDDEN_POLL : SLOW_POLL;
    const pause = document.hidden || !desk && !session && !outOfReach(error) ? idlePause : desk ? 50 : 1000;
    clearTimeout(this.nextPoll);
    // A hidden tab holds no request open, as a browser has few connections for all its tabs.
    this.nextPoll = setTimeout(() => this.refresh(desk && !document.hidden ? desk.version : ""), pause);
    if (desk) this.absorb(desk);
    else if (mayPass(error)) this.cutOff = this.cutOff || outOfReach(error);
    else if (this.phase === "closed") this.update({ desk: NO_DESK });
    else if (!session || httpStatusOf(error) === 403) this.refused(error);
  }

  /** @param {Desk} desk */
  absorb(desk) {
    const known = new Set(this.activities.map(activity => activity.id));
    const news = (desk.activities || []).filter(activity => !known.has(activity.id));
    if (news.length) this.activities = [...this.activities, ...news].slice(-MAX_ACTIVITIES);
    if (this.session && this.boot && desk.boot !== this.boot) {
      this.host.notify("The computer restarted, which ended any take and the agent's requests. Files and sign-ins are kept.");
    } else if (desk.boot === this.desk.boot && (desk.losses || 0) > (this.desk.losses || 0)) {
      this.host.notify("The connection was lost during a take, so password fields were emptied and the agent has control again.");
    }
    if (this.session || this.phase === "stopped") this.boot = desk.boot || "";
    const holding = desk.driver === "you" || this.holding && (desk.driver === "absent" || this.pending === "release");
    this.update({ desk, holding });
    if (desk.driver !== "you") this.room = null;
    else if (!this.room) this.fit();
    if (this.phase === "live" && !holding && !this.pending && this.runs(this.lostApp)) this.show(this.lostApp);
    // The worker may be the first to notice that the stream is dead.
    if (holding && desk.driver === "absent") this.dropped();
    if (this.phase === "stopped" && desk.running) {
      this.update({ phase: "reconnecting" });
      this.connect();
    }
  }

  /**
   * Tells the user why something that they asked for failed.
   * @param {unknown} error @param {string} [outcome]
   */
  report(error, outcome = "") {
    if (!this.ended) this.host.notify(`${outcome} ${messageOf(error)}`.trim());
  }

  /** @param {string} [request] the one that the take is for */
  async take(request) {
    if (this.pending || this.phase !== "live") return;
    const { signal } = this.taking = new AbortController();
    this.update({ pending: "take" });
    try {
      await this.renewIfOld();
      if (this.session) await this.session.control({ action: "take", request }, signal);
    } catch (error) {
      if (!signal.aborted) this.report(error);
    }
    // Even one that was cancelled may have been granted.
    await this.refresh();
    // Input waits for these, so that the page does not move under the first click.
    await this.fitting;
    if (this.room) await this.connectAnew();
    this.update({ pending: "" });
  }

  /** Has the display take this window's shape, until the take ends. */
  fit() {
    this.fitting = this.fitting.then(async () => {
      const room = this.host.screen.room(this.room);
      if (!room || room === this.room || !this.session || this.desk.driver !== "you" || this.app) return;
      this.room = room;
      // Without it the picture is scaled, and works as well.
      await this.session.ask("screen", { body: room }).catch(() => {});
    });
  }

  cancelTake() {
    this.taking.abort();
  }

  async renewIfOld() {
    const { session } = this, now = Date.now();
    if (!session || this.holding || session.expires - now > RENEW_BEFORE_TAKE || now - session.opened < 60e3) return;
    this.host.screen.hangUp();
    this.session = null;
    session.close();
    await this.connect();
  }

  /** @param {string} note @param {() => void} delivered called once the agent has control, and the note */
  async release(note, delivered) {
    if (this.pending || this.phase !== "live" || !this.session) return;
    this.update({ pending: "release" });
    try {
      await this.session.control({ action: "release", note });
      delivered();
      this.holding = false;
      if (!this.ended) this.host.screen.hangUp();
    } catch (error) {
      this.report(error, "The hand-back failed.");
    }
    await this.refresh();
    if (!this.host.screen.rfb) await this.connect();
    this.update({ pending: "", holding: this.holding && ["you", "absent"].includes(this.desk.driver) });
  }

  /** @param {string} note @param {string} request */
  async decline(note, request) {
    if (!this.session) throw new Error("The panel is not connected.");
    await this.session.control({ action: "decline", note, request });
    await this.refresh();
  }

  /** @param {boolean} paused */
  async setPaused(paused) {
    if (this.session) await this.session.control({ action: paused ? "pause" : "unpause" }).catch(error => this.report(error));
  }

  async stop() {
    if (this.phase !== "live" || !this.session) return this.report("The panel is not connected.", "The computer was not stopped.");
    this.taking.abort();
    this.update({ phase: "stopping" });
    const fault = await this.session.control({ action: "stop" }).then(() => null, error => error);
    if (this.ended || !this.session) return;
    if (!fault) return this.stopped();
    this.report(fault, "The stop failed.");
    this.update({ phase: "reconnecting" });
    await this.connect();
  }

  stopped() {
    this.session = null;
    this.desk = NO_DESK;
    this.leaveScreen("stopped");
    this.refresh();
  }

  /** @param {string} app */
  runs(app) {
    return (this.desk.apps || []).some(({ id, running }) => id === app && running);
  }

  /**
   * The new stream takes the old one's place, and inherits its control.
   * @param {string} app
   */
  async show(app) {
    this.lostApp = "";
    await this.connecting;
    this.update({ app });
    this.fit();
    await this.fitting;
    await this.connectAnew();
  }
}
