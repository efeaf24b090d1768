// What else kubectl prints among its lists. It is blanked, so that the lines keep their numbers.

const LONGEST_MARK = 4096;
/** `kubectl cluster-info dump` puts containers' logs between the lists. A log's last line may lack its end. */
const LOG_START = /^==== START logs for container .* ====$/m;
const LOG_END = /==== END logs for container .* ====$/m;
/** Standard error, saved with `2>&1` or from a terminal. No key of kubectl's YAML starts so. */
const CHATTER =
  /^(?:Warning: |No resources found|Cluster info dumped to |[IWE]\d{4} \d\d:\d\d:|(Error from server|error: |Unable to connect)).*/gm;
const MAY_BE_CHATTER = /^[WNCIEUe]/m;

/** `onError` hears of each line in which kubectl says that it failed. */
export async function* withoutChatter(texts: AsyncIterable<string>, onError: () => void): AsyncGenerator<string> {
  let inLog = false;
  let held = '';
  function pass(text: string): string {
    const mark = text.includes('==== ') ? (inLog ? LOG_END : LOG_START).exec(text) : null;
    const [before, after] = mark ? [text.slice(0, mark.index), text.slice(mark.index + mark[0].length)] : [text];
    const kept = inLog ? before.replace(/[^\n]+/g, '') : unchattered(before);
    if (after === undefined) return kept;
    inLog = !inLog;
    return kept + pass(after);
  }
  function unchattered(text: string): string {
    if (!MAY_BE_CHATTER.test(text)) return text;
    return text.replace(CHATTER, (_, error?: string) => {
      if (error !== undefined) onError();
      return '';
    });
  }

  for await (const text of texts) {
    held += text;
    // The last line waits for its end, unless it is too long for a mark. Minified JSON is one line.
    const lineStart = held.lastIndexOf('\n') + 1;
    const cut = held.length - lineStart > LONGEST_MARK ? Math.max(lineStart, lastCut(held)) : lineStart;
    yield pass(held.slice(0, cut));
    held = held.slice(cut);
  }
  yield pass(held);
}

/** Before a comma, so that the rest is not taken for the start of a line. */
function lastCut(text: string): number {
  const comma = text.lastIndexOf(',');
  return comma > 0 ? comma : text.length;
}
