export interface Terminal {
  color: boolean;
  /** Unset for a pipe or a file, where lines stay whole for grep. */
  width?: number;
}

export function terminalOf(stream: { isTTY?: boolean; columns?: number }, env: NodeJS.ProcessEnv): Terminal {
  const isTerminal = stream.isTTY === true;
  // A terminal whose size was never set, as under `kubectl exec` or `ssh -tt`, reports 0.
  const width = isTerminal && stream.columns !== 0 ? stream.columns : undefined;
  return { color: colorAskedFor(env) ?? (isTerminal && env.TERM !== 'dumb'), width };
}

/** As in Node itself, FORCE_COLOR wins over NO_COLOR. */
function colorAskedFor({ FORCE_COLOR, NO_COLOR }: NodeJS.ProcessEnv): boolean | undefined {
  if (FORCE_COLOR) return !['0', 'false'].includes(FORCE_COLOR);
  return NO_COLOR ? false : undefined;
}
