// Reports a user's keys and middle clicks to the server, which outlives any fault of the worker.
addEventListener("keydown", (event) => void fetch(`/input/${event.key}`));
addEventListener("mousedown", (event) => {
  if (event.button === 1) void fetch("/input/middle");
});
