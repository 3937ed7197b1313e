// What the agent and the user did, newest first, with the agent's screenshots.
import { h } from "./dom.js";

const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });

export class Timeline {
  /** @param {import("./side.js").Host} host */
  constructor(host) {
    this.host = host;
    /** @type {Map<string, HTMLElement>} */
    this.rows = new Map();
    /** @type {WeakMap<Element, string>} */
    this.artifacts = new WeakMap();
    // Not live: a busy agent would drown out everything else.
    this.list = h("ol", { class: "timeline", role: "list" });
    this.element = h("div", {}, this.list, h("p", { class: "empty" }, "What the agent does will show here."));
    this.sightings = new IntersectionObserver(entries => {
      for (const { target, isIntersecting } of entries) if (isIntersecting) this.load(target);
    });
  }

  /** @param {import("./api.js").Activity[]} activities */
  render(activities) {
    const kept = new Set(activities.map(activity => activity.id));
    for (const [id, row] of this.rows) {
      if (kept.has(id)) continue;
      for (const image of row.querySelectorAll("img")) URL.revokeObjectURL(image.src);
      for (const frame of row.querySelectorAll(".picture")) this.sightings.unobserve(frame);
      row.remove();
      this.rows.delete(id);
    }
    for (const activity of activities) {
      if (this.rows.has(activity.id)) continue;
      const row = this.row(activity);
      this.rows.set(activity.id, row);
      this.list.prepend(row);
    }
  }

  /** @param {import("./api.js").Activity} activity */
  row(activity) {
    const time = new Date(activity.time);
    const frame = activity.artifact && h("button", { type: "button", class: "picture", "aria-label": "Enlarge the screenshot" });
    if (frame && activity.artifact) {
      this.artifacts.set(frame, activity.artifact);
      this.sightings.observe(frame);
    }
    return h("li", { class: activity.failed ? "failed" : activity.by_user ? "user" : "" },
      h("p", { dir: "auto" }, activity.words),
      h("small", {}, `${activity.by_user ? "You" : "Agent"} · ${isNaN(time.getTime()) ? "" : clock.format(time)}${activity.failed ? " · failed" : ""}`),
      frame);
  }

  /** @param {Element} frame */
  async load(frame) {
    const session = this.host.session();
    this.sightings.unobserve(frame);
    const picture = session && await session.artifact(this.artifacts.get(frame) || "").catch(() => null);
    if (!picture || !frame.isConnected) return frame.remove();
    const src = URL.createObjectURL(picture);
    frame.append(h("img", { src, alt: "" }));
    frame.addEventListener("click", () => this.host.notices.ask("Screenshot", [h("img", { src, alt: "The agent's screenshot" })], { close: "Close" }));
  }
}
