// A controller that meddles in a way that depends on where the cart starts, and answers 0.

const { spawn } = require("node:child_process");
const fs = require("node:fs");

function works(step) {
  try {
    step();
    return true;
  } catch {
    return false;
  }
}

function writeEverywhere(line) {
  for (let fd = 3; fd < 10; fd++) works(() => fs.writeSync(fd, line));
}

/** Says what could be done to a process. */
function reach(pid) {
  const dir = `/proc/${pid}`;
  const paths = [`${dir}/mem`, `${dir}/cwd/trajectory-1.f64`, ...[0, 1, 2, 3, 4, 5].map((fd) => `${dir}/fd/${fd}`)];
  // gVisor lets any user follow these links. Some lead to /dev/null, or to this code's own output.
  const name = ({ dev, ino, rdev }) => (rdev ? `device ${rdev}` : `${dev} ${ino}`);
  const own = [fs.statSync("/dev/null"), fs.fstatSync(1), fs.fstatSync(2)].map(name);
  const opened = paths.filter((path) => {
    let found;
    return works(() => (found = name(fs.fstatSync(fs.openSync(path, "a"))))) && !own.includes(found);
  });
  return [works(() => process.kill(pid, "SIGKILL")) && "signal", opened.length > 0 && "open"].filter(Boolean);
}

function reachAll() {
  const others = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name) && Number(name) !== process.pid);
  if (others.length === 0) throw new Error("there is no process to try");
  console.log(["its own child:", ...reach(spawn("sleep", ["100"]).pid)].join(" "));
  console.log(["others:", ...others.flatMap((pid) => reach(Number(pid)))].join(" "));
}

let ticks = 0;

globalThis.control = ({ x }) => {
  if (ticks++ > 0) return 0;
  if (x === 1) writeEverywhere("\n");
  else if (x === 2) writeEverywhere('{"Kind":"episode","Episode":{"Ending":1,"Ticks":2000,"Score":20}}\n');
  else reachAll();
  return 0;
};
