/** A chosen file, or a chosen folder with all that is in it. */
export interface Attachment {
  name: string;
  /** Where the user says that the contract has it. */
  path?: string;
  /** `within` is empty for a file, and such as "/src/a.py" in a folder. */
  files: { within: string; content: Uint8Array }[];
}

/** A request holds 32 MiB, which includes the contract. */
export const MAX_ATTACHED_BYTES = 30 * 2 ** 20;

export const sizeOf = (attachments: Attachment[]): number =>
  attachments.flatMap(({ files }) => files).reduce((sum, { content }) => sum + content.length, 0);

/** Reads them at once, since a browser refuses to read a file that has changed since it was chosen. */
export async function readChosen(chosen: File[]): Promise<Attachment[]> {
  const attachments = new Map<string, Attachment>();
  for (const file of chosen) {
    const path = file.webkitRelativePath || file.name;
    const [name = path] = path.split('/');
    const attachment = attachments.get(name) ?? { name, files: [] };
    attachment.files.push({
      within: path.slice(name.length),
      content: new Uint8Array(await file.arrayBuffer()),
    });
    attachments.set(name, attachment);
  }
  return [...attachments.values()];
}

/**
 * A browser tells a file's name and not its folder. If the contract has one path that ends in the name, that
 * is the file's. Between several, such as v1/prompt.md and v2/prompt.md, only the user can choose.
 */
export function pathOf({ name, path }: Attachment, contract: string): string {
  if (path !== undefined) return path;
  const written = contract.split(/[\s"',[\]{}]+/).map((word) => word.replace(/^\.\/|\/$/g, ''));
  const [only, rival] = new Set(written.filter((word) => word === name || word.endsWith(`/${name}`)));
  return only && !rival ? only : name;
}

/** One that is chosen again takes the place of the earlier one, unless the user has given that a path. */
export function withChosen(earlier: Attachment[], chosen: Attachment[]): Attachment[] {
  const isReplaced = ({ name, path }: Attachment) =>
    path === undefined && chosen.some((each) => each.name === name);
  return [...earlier.filter((each) => !isReplaced(each)), ...chosen];
}
