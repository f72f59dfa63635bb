import { Header } from 'tar';

/** An archive of exactly these entries, sound or not. */
export function tarOf(...entries) {
  const blocks = entries.flatMap(({ content = '', ...fields }) => {
    const [head, body] = [Buffer.alloc(512), Buffer.from(content)];
    new Header({ type: 'File', mode: 0o644, size: body.length, ...fields }).encode(head);
    return [head, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}
