import { digestBytes } from '../../../schemas/json.js';

const DIGEST_BYTES = 32;

/** A digest for each coordinate, and one over them all that is the same whatever order they came in. */
export class RecordDigests {
  private readonly bytes: Buffer;

  constructor(size: number) {
    this.bytes = Buffer.alloc(size * DIGEST_BYTES);
  }

  set(coordinate: number, digest: string): void {
    this.bytes.write(digest.slice('sha256:'.length), coordinate * DIGEST_BYTES, 'hex');
  }

  digest(): string {
    return digestBytes(this.bytes);
  }
}
