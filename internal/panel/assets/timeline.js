// What the agent and the user did, newest first, with the agent's screenshots.
import { h } from "./dom.js";

const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });

/** @typedef {import("./api.js").Activity} Activity */

/**
 * Makes one run of each activity and its repeats.
 * @param {Activity[]} activities
 */
function gather(activities) {
  /** @type {{key: string, activity: Activity, count: number}[]} */
  const runs = [];
  for (const activity of activities) {
    const last = runs[runs.length - 1];
    const repeats = last && !activity.artifact && !last.activity.artifact && last.activity.words === activity.words && last.activity.failed === activity.failed;
    const count = repeats ? runs.splice(-1)[0].count + 1 : 1;
    runs.push({ key: `${activity.id} ${count}`, activity, count });
  }
  return runs;
}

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

  /** @param {Activity[]} activities */
  render(activities) {
    const runs = gather(activities), kept = new Set(runs.map(run => run.key));
    for (const [id, row] of this.rows) {
      if (kept.has(id)) continue;
      for (const image of row.querySelectorAll("img")) URL.revokeObjectURL(image.src);
      for (const frame of row.querySelectorAll(".picture")) this.sightings.unobserve(frame);
      row.remove();
      this.rows.delete(id);
    }
    /** @type {HTMLElement | null} */
    let older = null;
    for (const { key, activity, count } of runs) {
      const row = this.rows.get(key) || this.row(activity, count);
      if (!this.rows.has(key)) this.list.insertBefore(row, older);
      this.rows.set(key, row);
      older = row;
    }
  }

  /** @param {Activity} activity @param {number} count */
  row(activity, count) {
    const time = new Date(activity.time);
    const frame = activity.artifact && h("button", { type: "button", class: "picture", "aria-label": "Enlarge the screenshot" });
    if (frame && activity.artifact) {
      this.artifacts.set(frame, activity.artifact);
      this.sightings.observe(frame);
    }
    const facts = [activity.by_user ? "You" : "Agent", time.getTime() && clock.format(time), count > 1 && `${count} times`, activity.failed && "failed"];
    return h("li", { class: activity.failed ? "failed" : activity.by_user ? "user" : "" },
      h("p", { dir: "auto" }, activity.words),
      h("small", {}, facts.filter(Boolean).join(" · ")),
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
