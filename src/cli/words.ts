// Reads a command line before commander does. It goes by what the commands declare, so a new one needs nothing here.
import type { Command, Option } from 'commander';

/** The option that the word after this one is the value of: `--context`, `-n`, or the last of `-yn`. */
export function optionAwaiting(word: string, options: readonly Option[]): Option | undefined {
  if (word.startsWith('--')) return options.find(({ long, required }) => long === word && required);
  if (!word.startsWith('-')) return undefined;
  for (let index = 1; index < word.length; index++) {
    const option = options.find(({ short }) => short === `-${word.charAt(index)}`);
    if (!option || option.required) return index === word.length - 1 ? option : undefined;
  }
  return undefined;
}

/** Where the words stand that are neither an option nor its value. */
export function operandPlaces(words: readonly string[], options: readonly Option[]): number[] {
  const places: number[] = [];
  let isValue = false;
  for (const [index, word] of words.entries()) {
    if (!isValue && (word === '-' || !word.startsWith('-'))) places.push(index);
    isValue = !isValue && optionAwaiting(word, options) !== undefined;
  }
  return places;
}

export function everyOption(program: Command): Option[] {
  return [...program.options, ...program.commands.flatMap(({ options }) => options)];
}

/** `--context prod scan` as `scan --context prod`. */
export function commandFirst(program: Command, words: string[]): string[] {
  if (!words[0]?.startsWith('-')) return words;
  const options = everyOption(program);
  const names = ['help', ...program.commands.map((command) => command.name())];
  const places = operandPlaces(words, options);
  // A mistyped flag's value looks like an operand. Passing over it lets the command name the flag that was meant.
  const followsStranger = (place: number): boolean =>
    /^--[^=]+$/.test(words[place - 1] ?? '') && !options.some(({ long }) => long === words[place - 1]);
  const place = places.find((each) => names.includes(words[each] ?? '') || !followsStranger(each)) ?? places[0];
  if (place === undefined) {
    const isOfCommand = (word: string): boolean =>
      program.commands.some(({ options }) => options.some(({ long, short }) => [long, short].includes(word)));
    // With flags and no command, the list of commands says more than that a flag is unknown.
    return isOfCommand(words[0].replace(/=.*/s, ''))
      ? words.filter((word) => /^(-[hV]|--help|--version)$/.test(word))
      : words;
  }
  if (words[place] === 'help') return words.slice(place);
  return [words[place] ?? '', ...words.toSpliced(place, 1)];
}
