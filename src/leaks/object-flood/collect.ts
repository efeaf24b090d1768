import type { ObjectTally } from '../../evidence/objects/census.ts';
import { MakerTally } from '../../evidence/objects/maker-tally.ts';
import { FEWEST_OBJECTS, stockOf, type OwnerParts, type Stock } from './stock.ts';

export function tallyMakers(): ObjectTally<OwnerParts['objects']> {
  const made: Stock[] = [];
  return {
    begin(kind) {
      const tally = new MakerTally(kind.kind);
      return {
        add(metadata) {
          // Those that cannot go are stuck, which is another leak.
          if (!metadata.deletionTimestamp) tally.add(metadata);
        },
        end() {
          if (tally.count >= FEWEST_OBJECTS) made.push(stockOf(kind, tally.makers()));
        },
      };
    },
    result: () => ({ made: made.sort((a, b) => (a.resource < b.resource ? -1 : 1)) }),
  };
}
