// What a row of the benchmark measures with.
import { execFile, spawnSync } from 'node:child_process';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const project = fileURLToPath(new URL('..', import.meta.url));
const labProgram = path.join(project, 'test/lab/lab');

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
export const seconds = (ms) => (ms < 1000 ? `${ms.toFixed(0)} ms` : `${(ms / 1000).toFixed(1)} s`);
export const mebibytes = (mib) => `${mib.toFixed(0)} MiB`;

/** Runs bash scripts from the project's folder, with the build under test on PATH as `bilge`. */
class Shell {
  constructor(prefix, env) {
    this.prefix = prefix;
    this.env = env;
  }

  run(script) {
    const [program, ...args] = [...this.prefix, 'bash', '-ec', script];
    return spawnSync(program, args, { cwd: project, env: this.env, encoding: 'utf8', maxBuffer: 2 ** 30 });
  }

  /** Returns stdout, or throws. */
  sh(script) {
    const { status, stdout, stderr } = this.run(script);
    if (status !== 0) throw new Error(`exit ${status} from: ${script}\n${stdout.slice(-2000)}${stderr.slice(-2000)}`);
    return stdout;
  }

  /** As `sh`, while this process goes on sampling. */
  async later(script) {
    const [program, ...args] = [...this.prefix, 'bash', '-ec', script];
    return (await promisify(execFile)(program, args, { cwd: project, env: this.env })).stdout;
  }

  /** One run under bench/peak.mjs, whose sampling costs a little time: { status, ms, mib, mibWithChildren, stdout }. */
  peak(command) {
    const { stdout, stderr } = this.run(`node bench/peak.mjs --json ${command}`);
    return { ...JSON.parse(stderr.trim().split('\n').at(-1)), stdout, stderr };
  }

  /** The median wall time of each command, in milliseconds. They take turns, after one round that is not counted. */
  race(commands, rounds = 5) {
    const timed = commands.map(
      (command) => `s=$EPOCHREALTIME; { ${command}; } >/dev/null 2>&1 || true; echo $s $EPOCHREALTIME`,
    );
    const lines = this.sh(`export LC_ALL=C; for _ in $(seq 0 ${rounds}); do ${timed.join('\n')}; done`)
      .trim()
      .split('\n');
    const times = lines
      .slice(commands.length)
      .map((line) => line.split(' ').reduce((start, end) => (end - start) * 1000));
    return commands.map((_, index) => median(times.filter((_, at) => at % commands.length === index)));
  }
}

export class Bench {
  rows = [];

  /** `bin` holds the build's `bilge`. */
  constructor(bin) {
    this.bin = bin;
    /** This machine. For what changes nothing. */
    // A bare environment: NODE_EXTRA_CA_CERTS, for one, slows an empty `node` and would flatter a ratio.
    this.here = new Shell([], { PATH: `${bin}:${process.env.PATH}` });
  }

  /** Boots a lab for `use`, which gets a Shell on its node and, as `beside`, one here for test/lab/chart. */
  async inLab(settings, use) {
    const env = { LAB_NAME: 'bench', ...process.env, LAB_PATH: this.bin, ...settings };
    const beside = new Shell([], env);
    try {
      beside.sh(`${labProgram} up`);
      return await use(Object.assign(new Shell([labProgram, 'exec'], env), { beside }));
    } finally {
      beside.run(`${labProgram} down`);
    }
  }

  /** All but `holds` are words. `holds` is unset where there is no target. */
  row({ work, measured, baseline = '', target = '', holds }) {
    const verdict = holds === undefined ? '' : holds ? 'met' : '**missed**';
    const line = `| ${[work, measured, baseline, target, verdict].join(' | ')} |`;
    this.rows.push(line);
    console.error(line);
  }
}
