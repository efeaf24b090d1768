// What a snapshot may keep of each string. Any other is replaced, so no secret depends on being recognised.

export type TextKind =
  /** One word. That holds back prose in a field whose name is also an identifier's, such as `reason`. */
  | 'word'
  /** A path, or another name that may have a space. */
  | 'path'
  | 'url'
  | 'image'
  /** Words that bilge put round names. They must quote no error and no other program. */
  | 'own-words'
  /** What another program wrote: only the phrases of gist.ts are kept. */
  | 'gist'
  /** A process can put its arguments in its name. */
  | 'first-word'
  /** A value of the keep annotation. */
  | 'keep'
  /** It would let a guess at an environment value be checked. Rules only ask whether two are equal. */
  | 'digest';

/** By a field's name, at any depth. */
export type TextRules = Partial<Record<string, TextKind>>;

function all<const Field extends string>(kind: TextKind, ...fields: Field[]): Record<Field, TextKind> {
  return Object.fromEntries(fields.map((field) => [field, kind])) as Record<Field, TextKind>;
}

/** The fields that mean the same in every part. */
export const COMMON_TEXT = {
  ...all('word', 'apiVersion', 'kind', 'namespace', 'name', 'uid', 'jobUid', 'podUid', 'staticUid', 'nodeUid'),
  ...all('word', 'node', 'nodeName', 'phase', 'reason', 'type', 'concurrency', 'timeZone', 'managedBy', 'resource'),
  ...all('word', 'running', 'writesTo', 'propagatingVolume', 'onlyNamespace', 'addedBy', 'csiDriver'),
  ...all('word', 'device', 'inode', 'unit', 'signal', 'address', 'pressures', 'ephemeralVolumes', 'scopes', 'status'),
  ...all('word', 'id', 'sandboxId', 'state', 'code'),
  ...all('path', 'path', 'root', 'runningRoot', 'kubeconfig', 'staticPodPath', 'podLogsDir', 'file', 'pod-folders'),
  ...all('path', 'filesystem', 'link', 'names', 'context', 'schedule'),
  ...all('url', 'server', 'runtimeEndpoint'),
  ...all('image', 'image', 'images'),
  ...all('own-words', 'obstacle', 'deployedBy', 'neededBy', 'by', 'use'),
  ...all('gist', 'message', 'detail'),
  ...all('first-word', 'command'),
  ...all('keep', 'keep'),
  ...all('digest', 'template'),
};

/** The names of the fields that hold a string, or a list of them. `parts` nest without end, with common fields alone. */
type TextFields<Value, Field> = Value extends string
  ? Field
  : Value extends readonly (infer Item)[]
    ? TextFields<Item, Field>
    : Value extends object
      ? string extends keyof Value
        ? never
        : { [Key in keyof Value]-?: Key extends 'parts' ? never : TextFields<Value[Key], Key> }[keyof Value]
      : never;

type OwnFields<Name, Part> = Exclude<TextFields<Part, Name> & string, keyof typeof COMMON_TEXT>;

/** A part with any other string field does not compile until its source says what kind of text that is. */
export type TextOf<Name, Part> = [OwnFields<Name, Part>] extends [never]
  ? { text?: 'never saved' }
  : { text: Record<OwnFields<Name, Part>, TextKind> | 'never saved' };
