// Reads the screen's picture: whether it has come, and where it is typed in, for a view that shows only part of it.
// Points are fractions of the picture.
import { h } from "./dom.js";

const WIDTH = 640, HEIGHT = 400;
/** What a scrollbar takes, and the most rows that typing in one field changes. */
const SCROLLBAR = 12, FIELD = 40;
const CONTRAST = 24;
/** How often, and how many times, to look for a first frame. A browser may hide a canvas from scripts. */
const FRAME_PAUSE = 20, FRAME_LOOKS = 750;

/** @typedef {{x: number, y: number}} Point */

const scratch = /** @type {CanvasRenderingContext2D} */ (h("canvas", { width: WIDTH, height: HEIGHT }).getContext("2d", { willReadFrequently: true }));

/** @param {HTMLCanvasElement} canvas @returns {Uint32Array} */
export function glance(canvas) {
  if (canvas.width && canvas.height) scratch.drawImage(canvas, 0, 0, WIDTH, HEIGHT);
  return new Uint32Array(scratch.getImageData(0, 0, WIDTH, HEIGHT).data.buffer);
}

/**
 * noVNC has no event for it, but its canvas is transparent until a whole frame has come.
 * @param {HTMLElement} surface
 */
export async function firstFrame(surface) {
  for (let looks = 0; looks < FRAME_LOOKS; looks++) {
    await new Promise(resolve => setTimeout(resolve, FRAME_PAUSE));
    const canvas = surface.querySelector("canvas");
    if (!canvas) return;
    scratch.clearRect(0, 0, 1, 1);
    scratch.drawImage(canvas, 0, 0, 1, 1, 0, 0, 1, 1);
    if (scratch.getImageData(0, 0, 1, 1).data[3]) return;
  }
}

/** @param {number} pixel */
const brightness = pixel => ((pixel & 255) + (pixel >> 8 & 255) + (pixel >> 16 & 255)) / 3;

/**
 * The end of what typing changed, unless more changed than a field.
 * @param {Uint32Array} before @param {Uint32Array} after @returns {Point | null}
 */
export function endOfTyping(before, after) {
  const points = [];
  for (let y = 0; y < HEIGHT; y++) {
    for (let x = 0; x < WIDTH - SCROLLBAR; x++) {
      if (Math.abs(brightness(before[y * WIDTH + x]) - brightness(after[y * WIDTH + x])) >= CONTRAST) points.push({ x: x / WIDTH, y: y / HEIGHT });
    }
  }
  return points.length && points[points.length - 1].y - points[0].y <= FIELD / HEIGHT ? points.reduce((a, b) => (b.x > a.x ? b : a)) : null;
}
