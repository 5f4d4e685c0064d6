// Replays the recorded states. An address that ends in #t=5 opens paused at that second.

const { tick, angle, position } = JSON.parse(document.getElementById("replay").textContent);
const [button, slider, clock] = document.querySelector(".controls").children;
const ticks = Math.max(...angle.map((values) => values.length));
const METRE = 100; // In the units of a stage's viewBox.
const PLOT_WIDTH = 460; // The same as plotWidth in report.go.

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// The view follows the cart, so it is the ground that moves.
function drawStage(stage, degrees, x) {
  stage.querySelector(".pole").setAttribute("transform", `rotate(${degrees})`);
  stage.querySelector(".reading").textContent = `${degrees.toFixed(1)}°, ${x.toFixed(2)} m`;
  const marks = [-2, -1, 0, 1, 2].flatMap((offset) => {
    const metre = Math.round(x) + offset;
    const at = (metre - x) * METRE;
    if (Math.abs(at) > 1.4 * METRE) return []; // Its label would be cut.
    return [shape("line", { x1: at, x2: at, y1: 18, y2: 24 }), shape("text", { x: at, y: 36 }, `${metre} m`)];
  });
  stage.querySelector(".ruler").replaceChildren(...marks);
}

// Draws the tick `now`. A run that ended earlier stays at its last state.
function show(now) {
  slider.value = now;
  clock.value = `${(now * tick).toFixed(2)} s`;
  document.querySelectorAll(".stage").forEach((stage, run) => {
    const at = Math.min(now, angle[run].length - 1);
    drawStage(stage, angle[run][at], position[run][at]);
  });
  for (const cursor of document.querySelectorAll(".cursor")) {
    cursor.setAttribute("transform", `translate(${(PLOT_WIDTH * now) / ticks})`);
  }
}

// The pending animation frame, or undefined while paused.
let frame;

function pause() {
  cancelAnimationFrame(frame);
  frame = undefined;
  button.textContent = "Play";
}

function play() {
  const from = slider.valueAsNumber;
  const started = performance.now();
  const advance = () => {
    const elapsedTicks = Math.floor((performance.now() - started) / 1000 / tick);
    show((from + elapsedTicks) % (ticks + 1));
    frame = requestAnimationFrame(advance);
  };
  button.textContent = "Pause";
  advance();
}

button.onclick = () => (frame === undefined ? play() : pause());
slider.oninput = () => {
  pause();
  show(slider.valueAsNumber);
};

const asked = /^#t=(\d+\.?\d*)$/.exec(location.hash);
slider.max = ticks;
show(Math.min(ticks, Math.round((asked?.[1] ?? 0) / tick)));
if (!asked && !matchMedia("(prefers-reduced-motion: reduce)").matches) play();
