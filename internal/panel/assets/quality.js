// The picture's quality follows the connection. Xvnc sends a lossless picture once the screen is still.

/** The least bytes a millisecond for each of noVNC's quality levels, and the compression that goes with it. */
const LADDER = [
  { speed: 2500, qualityLevel: 8, compressionLevel: 2 },
  { speed: 1000, qualityLevel: 5, compressionLevel: 2 },
  { speed: 300, qualityLevel: 3, compressionLevel: 6 },
  { speed: 0, qualityLevel: 1, compressionLevel: 6 },
];
/** A verdict takes this many bytes or milliseconds. */
const SAMPLE_BYTES = 400e3, SAMPLE_TIME = 500;

/**
 * Only a wait in the middle of a frame tells the speed: between frames there may have been nothing to send.
 * @param {WebSocket} socket one that noVNC does not have yet, so that this hears each message first
 * @param {() => import("../novnc/core/rfb.js").default} viewer
 * @param {{qualityLevel: number, compressionLevel: number}} kept gets each verdict too
 */
export function adaptQuality(socket, viewer, kept) {
  let last = 0, bytes = 0, waited = 0;
  socket.addEventListener("message", ({ data }) => {
    const rfb = viewer(), now = performance.now();
    if (rfb._FBU?.rects && !document.hidden) {
      bytes += data.byteLength;
      waited += now - last;
    }
    last = now;
    if (bytes < SAMPLE_BYTES && waited < SAMPLE_TIME) return;
    const { qualityLevel, compressionLevel } = LADDER.find(({ speed }) => bytes >= speed * waited) || LADDER[0];
    Object.assign(rfb, Object.assign(kept, { qualityLevel, compressionLevel }));
    bytes = waited = 0;
  });
}
