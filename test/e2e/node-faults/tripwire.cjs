// Preloaded into bilge, and not its children. TRIPWIRE holds its settings: see `Tripwire` in runs.ts.
const { ChildProcess, execSync } = process.getBuiltinModule('node:child_process');
const { writeFileSync } = process.getBuiltinModule('node:fs');

const { at, nth = 1, run, shiftMs = 0, jumpMs = 0, witness } = JSON.parse(process.env.TRIPWIRE);
let [shift, seen] = [shiftMs, 0];

setInterval(() => (shift += jumpMs), 100).unref();

const realNow = Date.now;
const now = () => realNow() + shift;
globalThis.Date = new Proxy(Date, {
  construct: (Real, values, target) => Reflect.construct(Real, values.length > 0 ? values : [now()], target),
  get: (Real, key) => (key === 'now' ? now : Real[key]),
});

const { spawn } = ChildProcess.prototype;
ChildProcess.prototype.spawn = function (...options) {
  const result = spawn.apply(this, options);
  const { send } = this;
  if (!send || at === undefined) return result;
  this.send = (message, ...rest) => {
    if (new RegExp(at).test(JSON.stringify(message).replaceAll('\\', '')) && ++seen === nth) {
      writeFileSync(witness, JSON.stringify(message));
      if (run) execSync(run, { stdio: 'ignore', shell: 'bash' });
    }
    return send.call(this, message, ...rest);
  };
  return result;
};
