// `bilge __complete WORD...` answers for the last word as kubectl wants a plugin to: a line for each candidate, with a
// tab before its description, and then a colon and a directive. bilge's own scripts read the same.
import type { Command, Option } from 'commander';
import { everyOption, operandPlaces, optionAwaiting } from '../words.ts';
import { valuesOf, type Candidate, type Slot } from './values.ts';

const DIRECTIVE = { files: 0, noFiles: 4 };
const PATHS = /^(?:file|path|folder|socket)/;
/** A name from a cluster or a kubeconfig can hold anything, and some shells expand what they are offered. */
const PLAIN = /^[\w@%+=:,./-]+$/;

export async function complete(program: Command, words: string[]): Promise<string> {
  const candidates = await candidatesFor(program, words.slice(0, -1), words.at(-1) ?? '');
  const lines = (candidates ?? [])
    .filter(([value]) => PLAIN.test(value))
    .map(([value, description]) => (description ? `${value}\t${description}\n` : `${value}\n`));
  return `${lines.join('')}:${candidates ? DIRECTIVE.noFiles : DIRECTIVE.files}\n`;
}

/** Undefined where a path is wanted, which the shell completes. */
async function candidatesFor(program: Command, before: string[], typed: string): Promise<Candidate[] | undefined> {
  const help = program.createHelp();
  const commands = help.visibleCommands(program);
  const [name, ...operands] = operandPlaces(before, everyOption(program)).map((place) => before[place]);
  const command = commands.find((each) => each.name() === name);
  if (name !== undefined && !command) return [];
  const options = [
    ...(command ? [command] : commands).flatMap((each) => help.visibleOptions(each)),
    ...help.visibleOptions(program).filter(({ long }) => !command || long !== '--version'),
  ];
  const matching = (all: Candidate[]): Candidate[] => [
    ...new Map(all.filter(([value]) => value.startsWith(typed)).map(([value, text]) => [value, text])),
  ];

  async function values(slot: Omit<Slot, 'command' | 'given'>, start: string): Promise<Candidate[] | undefined> {
    if (PATHS.test(slot.placeholder)) return undefined;
    const all = await valuesOf({ ...slot, command: name, given: (flag) => givenFor(flag, before) });
    // Of a list, only the last item is completed.
    const head = start.slice(0, start.lastIndexOf(',') + 1);
    return all.map(([value, text]): Candidate => [head + value, text]).filter(([value]) => value.startsWith(start));
  }
  const valuesOfOption = ({ long = '', flags, argChoices }: Option, start: string): ReturnType<typeof values> =>
    values({ name: long, placeholder: /<(.*)>/.exec(flags)?.[1] ?? '', choices: argChoices }, start);

  const awaiting = optionAwaiting(before.at(-1) ?? '', options);
  if (awaiting) return valuesOfOption(awaiting, typed);
  const [, flag, attached = ''] = /^(--[^=]+)=(.*)$/s.exec(typed) ?? [];
  const joined = optionAwaiting(flag ?? '', options);
  if (joined) return valuesOfOption(joined, attached);
  if (typed.startsWith('-')) return matching(options.map(({ long = '', description }) => [long, description]));
  if (!command || (name === 'help' && operands.length === 0))
    return matching(commands.map((each) => [each.name(), each.description()]));
  const declared = command.registeredArguments;
  const argument = declared[operands.length] ?? declared.find(({ variadic }) => variadic);
  return argument
    ? values({ name: argument.name(), placeholder: argument.name(), choices: argument.argChoices }, typed)
    : [];
}

function givenFor(flag: string, words: string[]): string[] {
  return words.flatMap((word, index) => {
    if (word.startsWith(`${flag}=`)) return [word.slice(flag.length + 1)];
    return words[index - 1] === flag ? [word] : [];
  });
}
