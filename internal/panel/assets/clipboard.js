// The clipboard crosses only while the user has control, and only at their own paste or copy.
import { KEYS } from "./keyboard.js";

const MAX_PASTE_BYTES = 512 << 10;
/** A page may not write to the user's clipboard later than this after their click or shortcut. */
const COPY_WINDOW = 5000;

export class Clipboard {
  /** @param {import("./screen.js").Screen} screen */
  constructor(screen) {
    this.screen = screen;
    this.copyUntil = 0;
    screen.keyboard.field.addEventListener("paste", event => {
      event.preventDefault();
      if (event.clipboardData) this.paste(event.clipboardData.getData("text/plain"));
    });
  }

  /** @param {string} text */
  paste(text) {
    const { rfb, keyboard, host } = this.screen;
    if (!rfb) return;
    if (!text) return host.notify("Your clipboard holds no text.");
    if (new Blob([text]).size > MAX_PASTE_BYTES) return host.notify("That is too much to paste: the limit is 512 KiB.");
    rfb.clipboardPasteFrom(text);
    keyboard.press("v".charCodeAt(0), [KEYS.control]);
  }

  /** For a device without a paste shortcut. */
  async pasteFromDevice() {
    try {
      this.paste(await navigator.clipboard.readText());
    } catch (error) {
      this.screen.host.notify("This browser did not allow reading the clipboard. Paste from the keyboard instead.");
    }
  }

  copySelection() {
    this.expectCopy();
    this.screen.keyboard.press("c".charCodeAt(0), [KEYS.control]);
  }

  expectCopy() {
    this.copyUntil = Date.now() + COPY_WINDOW;
  }

  /** @param {string} sent */
  async received(sent) {
    if (!this.screen.input || Date.now() > this.copyUntil) return;
    const write = async () => navigator.clipboard.writeText(sent.replace(/\r\n/g, "\n"));
    const { notify } = this.screen.host;
    // Safari writes only within a click.
    await write().catch(() => notify("Text was copied on the computer.", {
      label: "Copy to this device",
      run: () => write().catch(() => notify("This browser did not allow writing to the clipboard.")),
    }));
  }
}
