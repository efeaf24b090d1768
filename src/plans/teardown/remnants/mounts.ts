import type { Outcome } from '../../../model/outcome.ts';
import { shellCommand } from '../../../model/shell.ts';
import { AGAIN, isUnmeasured, type Explain } from '../causes.ts';
import type { Stock } from '../stock.ts';
import { at, explained, type Remnant } from './remnant.ts';

export function mounted({ parts, volumes, others }: Stock, why: Explain): Remnant[] {
  return [
    ...[...volumes, ...others].flatMap(({ path, type }) =>
      explained(why(path, 'release what holds it'), {
        subject: at('Mount', path),
        summary: `This ${type} mount is still there.`,
        held: { mounts: 1 },
      }),
    ),
    ...(parts['loop-devices'] ?? []).flatMap(({ device, file }) =>
      explained(why(device, 'release what holds it'), {
        subject: at('LoopDevice', device),
        summary: `It is still attached to ${file}.`,
      }),
    ),
  ];
}

export function unclaimed({ parts }: Stock): Remnant[] {
  return (parts['crio-mounts']?.unclaimed ?? []).map((path) => ({
    subject: at('Mount', path),
    summary: "This container's shared memory is still mounted.",
    cause: "no record says whether it is CRI-O's or Podman's",
    advice: `unless Podman lists that container, unmount it, ${AGAIN}`,
    commands: [shellCommand('podman', 'ps', '--all', '--no-trunc'), shellCommand('umount', path)],
    held: { mounts: 1 },
  }));
}

export function detached(outcomes: readonly Outcome[]): Remnant[] {
  return outcomes.flatMap((outcome) => {
    const { action, target, remains, left } = outcome;
    if (action !== 'release-mount' || remains === undefined) return [];
    const isKnown = !isUnmeasured(outcome);
    return {
      subject: at('DetachedMount', target),
      severity: left?.memoryBytes === 0 ? 'info' : 'warning',
      summary: `It is no longer mounted, but ${isKnown ? 'has not' : 'may not have'} been freed.`,
      cause: remains,
      advice: `${isKnown ? '' : 'if anything holds it, '}it goes when its holder ends, or when its server answers again`,
      held: left,
    };
  });
}
