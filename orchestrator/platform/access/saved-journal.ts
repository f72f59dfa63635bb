// A tenant's access journal in a file: its frames from the first on, as stored, so that their MACs still hold.

import { createReadStream } from 'node:fs';
import { refuse } from '../../../schemas/errors.js';
import { Frame } from '../../../schemas/frame.js';
import { tryParseJson } from '../../../schemas/json.js';
import { createValidator } from '../../../schemas/validate.js';
import { splitLines } from '../../store/split-lines.js';

const OPENING = '{"schemaVersion":"evalmesh.frame/v1"';
const frames = createValidator(Frame);

export interface SavedFrame {
  bytes: Buffer;
  /** What the frame says of itself. It has not been authenticated. */
  claims: Frame;
  place: string;
}

/** Leaves out a last frame that was only partly written. */
export async function* readSavedFrames(file: string): AsyncGenerator<SavedFrame> {
  let line: Buffer | undefined;
  let lineNumber = 1;
  const reject = () =>
    refuse(
      [],
      `${file}, line ${lineNumber}: it is no frame of an access journal; name a file that "evalmesh audit save" wrote`,
    );
  for await (const next of splitLines(createReadStream(file))) {
    if (!line) {
      if (!OPENING.startsWith(next.toString('utf8', 0, OPENING.length))) reject();
      line = next;
    } else if (next.at(-1) === 10) {
      const claims: unknown = tryParseJson(line.toString(), JSON.parse);
      if (!frames.is(claims) || claims.runId !== undefined) return reject();
      yield { bytes: Buffer.concat([line, next]), claims, place: `${file}, line ${lineNumber}` };
      line = undefined;
      lineNumber += 2;
    }
  }
}
