import { Argument, InvalidArgumentError, Option, type Command } from 'commander';
import { ACCOUNTED } from '../core/account.ts';
import { SEVERITIES } from '../core/finding.ts';
import { FORCE_UNMOUNT } from '../core/step.ts';
import { LOG_LEVELS, NOTICE_FORMATS } from '../daemon/options.ts';
import { FORMATS } from '../report/formats.ts';
import {
  actionId,
  address,
  among,
  concurrencyPolicy,
  count,
  duration,
  identity,
  labels,
  namespaces,
  objectName,
  port,
  positiveDuration,
  repeated,
  since,
  sizeLimit,
  text,
  wholeSeconds,
} from './flag-values.ts';

export function addClusterFlags(command: Command): Command {
  return command
    .option('--kubeconfig <file>', 'the kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config', text)
    .option('--context <name>', "the kubeconfig's context to use", text)
    .option('--as <user>', 'the user or service account to impersonate', identity)
    .option('--as-group <group>', 'a group to impersonate (repeatable)', (group, earlier?: string[]) => [
      ...(earlier ?? []),
      identity(group),
    ])
    .option('--as-uid <uid>', 'the UID to impersonate', identity);
}

function addNamespaceFlags(command: Command): Command {
  return command
    .option('-n, --namespace <name>', 'look only in this namespace (repeatable)', namespaces)
    .addOption(
      new Option('--namespace-selector <labels>', 'look only in the namespaces that have these labels')
        .argParser(labels)
        .conflicts('namespace'),
    )
    .addOption(new Option('-A, --all-namespaces', 'look in every namespace (the default)').conflicts('namespace'));
}

function addScopeFlag(command: Command): Command {
  const description = 'default: the cluster if there are credentials, and this machine if it is a node';
  return command.addOption(new Option('--scope <scope>', description).choices(['cluster', 'node', 'all']));
}

function addNodeScopeFlag(command: Command): Command {
  return command.addOption(new Option('--scope <scope>', 'this command works on this machine alone').choices(['node']));
}

function addRuleFlags(command: Command): Command {
  return command
    .option('--rule <id>', 'run only this rule (repeatable)', repeated)
    .option('--skip-rule <id>', 'do not run this rule (repeatable)', repeated);
}

function addSelectorFlag(command: Command): Command {
  return command.option('-l, --selector <labels>', 'only findings whose subject has these labels', labels);
}

function addChoiceFlags(command: Command): Command {
  return addSelectorFlag(addRuleFlags(command)).option('--finding <id>', 'only this finding (repeatable)', repeated);
}

function addAgeFlag(command: Command): Command {
  return command.option('--min-age <duration>', 'pass over what is younger than this (default: 10m)', duration);
}

function addNodeFlags(command: Command): Command {
  return command
    .option('--node-name <name>', "this machine's Node", text)
    .option('--kubelet-root <folder>', "the kubelet's --root-dir", text)
    .option('--runtime-endpoint <socket>', "the container runtime's CRI socket", text);
}

export function addRemoteFlags(command: Command): Command {
  return command
    .option('--node <name>', 'run on that node from here, through its agent or a short-lived pod', objectName)
    .option('--agent-namespace <name>', 'for --node: where bilge is installed (default: look everywhere)', objectName)
    .option('--image <image>', "for --node: a short-lived pod's image (default: the installed one)", text);
}

function addTimeoutFlag(command: Command): Command {
  return command.option('--timeout <duration>', 'stop after this long, and report what was seen and done', duration);
}

function configOption(): Option {
  return new Option('--config <file>', 'settings, thresholds and exclusions').argParser(text);
}

function addReportFlags(command: Command): Command {
  return addTimeoutFlag(command)
    .addOption(
      new Option('--fail-on <severity>', 'exit 1 from this severity up (default: warning)').choices(SEVERITIES),
    )
    .addOption(configOption())
    .addOption(outputOption());
}

function outputOption(): Option {
  return new Option('-o, --output <format>', 'the form of the report').choices(FORMATS).default('table');
}

function addAll(command: Command, ...groups: ((command: Command) => Command)[]): Command {
  return groups.reduce((result, add) => add(result), command);
}

export function addLookingFlags(command: Command): Command {
  addAll(
    command,
    addClusterFlags,
    addNamespaceFlags,
    addScopeFlag,
    addChoiceFlags,
    addAgeFlag,
    addNodeFlags,
    addReportFlags,
  );
  const description = 'read a snapshot, kubectl output or a cluster-info dump instead of the cluster (repeatable)';
  return command.option('--from <path>', description, paths);
}

function paths(path: string, earlier: string[] = []): string[] {
  return [...earlier, text(path)];
}

export function addWhyFlags(command: Command): Command {
  command
    .addArgument(new Argument('[resource]', 'default: whichever is nearest to its limit').choices(ACCOUNTED))
    .addOption(configOption())
    .option('--watch <duration>', 'count twice, this long apart, and rank by growth', positiveDuration)
    .option('--from <path>', 'read a snapshot, or two to show growth', paths)
    .option('--demo', 'read a recording of a leaking node');
  return addAll(command, addClusterFlags, addScopeFlag, addNodeFlags, addRemoteFlags, addTimeoutFlag).addOption(
    outputOption(),
  );
}

export function addHistoryFlags(command: Command): Command {
  return addAll(command, addClusterFlags, addNamespaceFlags, addTimeoutFlag)
    .option('--since <when>', 'only actions since a time in RFC 3339, or for this long, such as 12h', since)
    .option('--rule <id>', "only this rule's actions, or those of relieve, teardown or undo (repeatable)", repeated)
    .option('--node <name>', 'only actions on this node', objectName)
    .option('--all-contexts', 'also what the journal has of other clusters')
    .addOption(configOption())
    .addOption(outputOption());
}

export function addUndoFlags(command: Command): Command {
  return addAll(command, addClusterFlags, addNodeFlags, addRemoteFlags, addTimeoutFlag)
    .argument('<id>', "the action's id, from bilge history", actionId)
    .option('-y, --yes', 'make the change; without it nothing changes')
    .addOption(configOption())
    .addOption(outputOption());
}

export function addSnapshotFlags(command: Command): Command {
  return addAll(command, addClusterFlags, addNamespaceFlags, addScopeFlag, addNodeFlags, addTimeoutFlag);
}

export function addLintFlags(command: Command): Command {
  command
    .option('--live', "check the cluster's workloads")
    .option('--baseline <file>', 'show only what is new since this report of -o json', text)
    .option('--allow-empty', 'pass over named files that are no manifests, and exit 0 if none has a workload')
    .option('--fix', 'print a diff that mends what has one right answer')
    .option('-y, --yes', 'with --fix: edit the files; without it nothing changes')
    .option(
      '--allow <check>',
      "with --fix: also write this check's suggested values, or with disruptive all (repeatable)",
      repeated,
    );
  return addAll(command, addClusterFlags, addNamespaceFlags, addChoiceFlags, addReportFlags);
}

export function addRelieveFlags(command: Command, actions: readonly string[]): Command {
  const description = "such as 'nodefs.inodesFree>15%' (repeatable; default: the kubelet's thresholds plus a margin)";
  command.option('--target <signal>', description, repeated);
  addAll(command, addClusterFlags, addNodeScopeFlag, addRuleFlags, addAgeFlag, addNodeFlags, addReportFlags);
  return addActingFlags(command, actions);
}

export function addTeardownFlags(command: Command): Command {
  addAll(command, addNodeScopeFlag, addNodeFlags, addReportFlags)
    .option('--stop-services', 'stop the kubelet through systemd, instead of refusing while it runs')
    .option('--grace-period <duration>', 'the most that a service or container gets to stop (default: 10s)', duration);
  const allow = new Option(
    '--allow <action>',
    `${FORCE_UNMOUNT}: also force busy network mounts, which discards their unwritten data`,
  ).argParser((value, earlier?: string[]) => {
    if (repeated(value).includes('disruptive')) {
      throw new InvalidArgumentError(
        `All of teardown is disruptive, and --yes permits it. Forcing network mounts discards their unwritten data, so it must be named: --allow ${FORCE_UNMOUNT}.`,
      );
    }
    return among([FORCE_UNMOUNT], repeated(value, earlier));
  });
  return addPermissionsFlags(command, allow, 'no limit');
}

export function addActingFlags(command: Command, actions: readonly string[]): Command {
  return addPermissionsFlags(command, allowOption(actions), '500');
}

function allowOption(actions: readonly string[]): Option {
  const allowable = ['disruptive', ...actions];
  return new Option(
    '--allow <action>',
    `permit a disruptive action, or all (repeatable): ${allowable.join(', ')}`,
  ).argParser((value, earlier?: string[]) => among(allowable, repeated(value, earlier)));
}

function addPermissionsFlags(command: Command, allow: Option, usualCap: string): Command {
  return command
    .option('-y, --yes', 'make the changes; without it nothing changes')
    .addOption(allow)
    .option('--max-actions <count>', `do no more than this many (default: ${usualCap})`, count);
}

export function addUiFlags(command: Command): Command {
  return addAll(command, addClusterFlags, addNamespaceFlags, addSelectorFlag, addAgeFlag)
    .addOption(configOption())
    .option('--port <number>', 'the port on 127.0.0.1, or 0 for any that is free', port, 9758);
}

function addDaemonFlags(command: Command, actions: readonly string[]): Command {
  return addAll(command, addClusterFlags, addRuleFlags, addAgeFlag)
    .addOption(configOption())
    .option('--name <name>', "what the names of this installation's objects start with", text, 'bilge')
    .addOption(
      new Option('--interval <duration>', 'the time between readings')
        .argParser(positiveDuration)
        .default(60_000, '1m'),
    )
    .addOption(
      new Option('--listen <address>', 'where /metrics, /healthz and /readyz are served')
        .argParser(address)
        .default({ port: 9757 }, ':9757'),
    )
    .option('--metrics-token-file <file>', 'serve /metrics to whoever sends the bearer token in this file', text)
    .addOption(new Option('--anonymous-metrics', 'serve /metrics to anyone').conflicts('metricsTokenFile'))
    .option('--reclaim <rule>', "carry out this rule's remedies, or with all every rule's (repeatable)", repeated)
    .addOption(allowOption(actions))
    .option('--max-actions <count>', 'do no more than this many after one reading (default: 500)', count)
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LOG_LEVELS).default('info'));
}

export function addAgentFlags(command: Command, actions: readonly string[]): Command {
  return addNodeFlags(addDaemonFlags(command, actions))
    .option('--relieve', 'bring this node out of pressure, as bilge relieve --yes does')
    .option('--target <signal>', "for --relieve, such as 'nodefs.inodesFree>15%' (repeatable)", repeated)
    .option('--max-acting-nodes <count>', 'how many nodes of the fleet may act at once', count, 1)
    .addOption(
      new Option('--acting-pause <duration>', 'how long a node that has acted keeps its turn from the others')
        .argParser(duration)
        .default(60_000, '1m'),
    )
    .option('--state-folder <folder>', 'where the history for forecasts is kept', text, '/var/lib/bilge');
}

export function addControllerFlags(command: Command, actions: readonly string[]): Command {
  return addAdmissionFlags(addDaemonFlags(command, actions))
    .option('--trim-cronjobs', "remove a CronJob's never-started runs as new ones arrive")
    .option(
      '--notify-url-file <file>',
      'post new critical findings and its actions to the webhook named in this file',
      text,
    )
    .addOption(new Option('--notify-format <format>', 'the form of a notice (default: slack)').choices(NOTICE_FORMATS))
    .option('--cluster-name <name>', 'what a notice calls this cluster (default: the context)', text);
}

export function addAdmissionFlags(command: Command): Command {
  return command
    .option('--webhook-listen <address>', 'serve the admission webhook here, such as :9443', address)
    .option('--lint-warnings', 'show lint warnings to whoever applies a workload')
    .option('--cronjob-cap <count>', 'the most unfinished Jobs that one CronJob may have', count)
    .option(
      '--default-active-deadline <duration>',
      "for CronJobs' Jobs that set no activeDeadlineSeconds",
      wholeSeconds,
    )
    .option('--default-concurrency-policy <policy>', 'for CronJobs that set none: Forbid or Replace', concurrencyPolicy)
    .option('--default-memory-size-limit <quantity>', 'for memory volumes that set no sizeLimit', sizeLimit);
}
