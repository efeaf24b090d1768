// A report is written by a node, and its commands are pasted on the operator's machine, with the operator's rights.
import type { ReportedFinding } from '../model/report.ts';
import { shellCommand } from '../model/shell.ts';

/** The flags that point a command at the cluster that was read, and bilge's own besides. */
export interface Aim {
  kubectl: string[];
  bilge: string[];
}

/** The three ways in which `shellCommand` writes a word. */
const wordFrom = (start: string): string =>
  String.raw`(?:${start}[\w@%+=:,./~-]*|'${start}(?:[^'\p{Cc}]|'\\'')*'|\$'${start}(?:[^'\\\p{Cc}]|\\x[0-9a-f]{2})*')`;
const PATH = wordFrom('/');
const TEXT = wordFrom(String.raw`[\w /]`);
const NAME = '[a-z0-9][a-z0-9.-]*';
const PIDS = '[0-9][0-9,]*';

/** What the node rules advise. A new kind of command is listed here, or only `scan --node` prints it. */
const ADVISED = [
  `bilge relieve(?: --target ${TEXT})*`,
  `kubectl describe pod -n ${NAME} ${NAME}`,
  `kubectl get pod --namespace ${NAME} ${NAME} -o yaml`,
  `kubectl get pods --all-namespaces --field-selector spec\\.nodeName=${NAME}`,
  `umount(?: --namespace ${PIDS})? --no-canonicalize(?: --internal-only --lazy)? ${PATH}`,
  `grep -F ${TEXT} /proc/self/mountinfo`,
  `findmnt --list --noheadings --output TARGET \\| grep -cxF ${PATH}`,
  `ps(?: -ww)? -o [a-z,]+ (?:-p|--ppid) ${PIDS}`,
  `(?:ls -l[ad]|cat|stat -L)(?: ${PATH})+`,
  String.raw`find /proc/\d+/fd /proc/\d+/map_files -lname '\* \(deleted\)' -ls`,
  `(?:systemctl status --|journalctl --unit) ${TEXT}`,
  `ctr --address ${PATH} --namespace k8s\\.io tasks list`,
  `crictl(?: --runtime-endpoint ${TEXT})? ps --all --label ${TEXT}`,
  'crictl rm',
  String.raw`pkill -KILL -f '\^\[\^ \]\*containerd-shim\.\*[0-9a-f]{12,}'`,
  'sysctl vm\\.drop_caches=3',
].map((form) => new RegExp(`^${form}$`, 'u'));

const RECLAIM =
  /^bilge reclaim(?: --node (?<node>\S+))?(?<age> --min-age [\d.a-z]+)? --finding (?<id>\w+)(?<allowed>(?: --allow (?!disruptive)[a-z][a-z-]*)*) --yes$/;

function isAdvised(command: string): boolean {
  return ADVISED.some((form) => form.test(command));
}

/** Prose in which only a known command is still shown as code. */
export function withoutStrangeCode(text: string): string {
  return text.replace(/`([^`]*)`?/g, (whole, code: string) => (isAdvised(code) ? whole : code));
}

/** Aims a finding's commands, and leaves out those that bilge would not have written for it. */
export function withAimedCommands(finding: ReportedFinding, author: string | undefined, aim: Aim): ReportedFinding {
  const { id, remedy, evidence, prevention } = finding;
  const where = author === undefined ? aim.bilge : [...aim.bilge, '--node', author];
  const reclaim = (command: string | undefined, mayDisrupt: boolean): string | undefined => {
    const parts = RECLAIM.exec(command ?? '')?.groups;
    if (parts?.id !== id || parts.node !== author || (parts.allowed && !mayDisrupt)) return undefined;
    return `${shellCommand('bilge', 'reclaim', ...where)}${parts.age ?? ''} --finding ${id}${parts.allowed ?? ''} --yes`;
  };
  const command = reclaim(remedy.command, remedy.risk === 'disruptive');
  const further = reclaim(remedy.further?.command, true);
  const commands = remedy.commands
    ?.filter((each) => author === undefined || isAdvised(each))
    .map((each) =>
      each
        .replace(/^kubectl(?= )/, () => shellCommand('kubectl', ...aim.kubectl))
        .replace(/^bilge relieve\b/, () => shellCommand('bilge', 'relieve', ...where)),
    );

  const count = (...all: (string | undefined)[]): number => all.filter((each) => each !== undefined).length;
  const isCut =
    count(command, further, ...(commands ?? [])) <
    count(remedy.command, remedy.further?.command, ...(remedy.commands ?? []));
  const afresh = shellCommand('bilge', 'scan', ...where, '--finding', id);
  return {
    ...finding,
    evidence: isCut
      ? [...evidence, 'its report has commands that this bilge does not know, which are left out']
      : evidence,
    prevention: author === undefined ? prevention : withoutStrangeCode(prevention),
    remedy: {
      ...remedy,
      command,
      further: remedy.further && further !== undefined ? { ...remedy.further, command: further } : undefined,
      // Some steps of a recipe without the others could do harm.
      commands: isCut ? [afresh] : commands,
      lines: author === undefined ? remedy.lines : undefined,
    },
  };
}
