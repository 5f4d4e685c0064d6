// Speeds are not observed, so they come from two positions. Integral terms learn the mass and the wind.
const dt = 0.05;
const clamp = (value, most) => Math.max(-most, Math.min(most, value));
let last;
let hover = 0.45;
let lean = 0;

// biome-ignore lint/correctness/noUnusedVariables: the trial calls it.
function control(now) {
  const vx = (now.offset - (last ?? now).offset) / dt;
  const vy = (now.altitude - (last ?? now).altitude) / dt;
  last = now;

  // Come down no lower than the pad is far.
  const room = now.altitude - Math.max(0, Math.abs(now.offset) - 1);
  const tooLow = -clamp(0.7 + 0.25 * room, 8) - vy;
  const tooLeft = -clamp(0.3 * now.offset, 5) - vx;
  hover += 0.1 * clamp(tooLow, 1) * dt;
  lean += 0.2 * clamp(tooLeft, 1) * dt;
  return [hover + 0.3 * tooLow, lean + 0.8 * tooLeft];
}
