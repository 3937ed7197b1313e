// What interrupts the user: passing notices, and questions.
import { button, h, iconButton } from "./dom.js";

const NOTICE_LIFE = 10e3;

/** @typedef {(text: string, action?: {label: string, run: () => unknown}) => void} Notify */

export class Notices {
  constructor() {
    this.element = h("div", { class: "notices", role: "alert" });
    this.dialog = h("dialog", { "aria-labelledby": "question", "aria-describedby": "explanation" });
    this.dialog.addEventListener("cancel", () => this.dismiss());
    this.expiry = 0;
  }

  /** @param {string} text @param {{label: string, run: () => unknown}} [action] */
  notify(text, action) {
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => this.clear(), NOTICE_LIFE);
    this.element.replaceChildren(h("div", { class: "notice" },
      h("span", {}, text),
      action && button(action.label, () => {
        this.clear();
        action.run();
      }),
      iconButton("Dismiss", "close", () => this.clear())));
  }

  clear() {
    this.element.replaceChildren();
  }

  /**
   * Resolves to the key of the choice, or "" if there was none. The last choice is the one suggested.
   * @param {string} title @param {import("./dom.js").Child[]} body @param {Record<string, string>} choices
   * @returns {Promise<string>}
   */
  ask(title, body, choices) {
    this.dismiss();
    return new Promise(resolve => {
      /** @param {string} key */
      const answer = key => {
        this.dismiss = () => {};
        this.dialog.close();
        resolve(key);
      };
      this.dismiss = () => answer("");
      const buttons = Object.entries(choices).map(([key, label]) => button(label, () => answer(key)));
      const suggested = buttons[buttons.length - 1];
      suggested.className = "primary";
      suggested.autofocus = true;
      this.dialog.replaceChildren(h("h2", { id: "question" }, title), h("div", { id: "explanation" }, ...body), h("div", { class: "choices" }, ...buttons));
      this.dialog.showModal();
    });
  }

  /** Closes the open question, if there is one. */
  dismiss() {}
}
