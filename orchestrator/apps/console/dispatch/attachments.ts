import { refuse } from '../../../../schemas/errors.js';
import { tryParseJson } from '../../../../schemas/json.js';

/** A chosen file, or a chosen folder with all that is in it. */
export interface Attachment {
  name: string;
  /** Where the user says that the contract has it. */
  path?: string;
  /** `within` is empty for a file, and such as "/src/a.py" in a folder. `text` is there if it may be a contract. */
  files: { within: string; content: Uint8Array; text?: string }[];
}

/** A request holds 32 MiB, which includes the contract. */
export const MAX_ATTACHED_BYTES = 30 * 2 ** 20;
const DOCUMENT = /\.(ya?ml|json)$/i;

export const sizeOf = (attachments: Attachment[]): number =>
  attachments.flatMap(({ files }) => files).reduce((sum, { content }) => sum + content.length, 0);

/** The editor ends its lines in this way. */
export const asEdited = (text: string) => text.replace(/\r\n?/g, '\n');

const directoryOf = (path: string) => path.replace(/[^/]*$/, '');
const contractIdOf = (text = '') => /\bcontractId["']?\s*:\s*["']?([^\s"',}]+)/.exec(text)?.[1];

/** Reads them at once, since a browser refuses to read a file that has changed since it was chosen. */
export async function readChosen(chosen: File[]): Promise<Attachment[]> {
  const attachments = new Map<string, Attachment>();
  for (const file of chosen) {
    const path = file.webkitRelativePath || file.name;
    const [name = path] = path.split('/');
    const attachment = attachments.get(name) ?? { name, files: [] };
    const [within, content] = [path.slice(name.length), new Uint8Array(await file.arrayBuffer())];
    const text = DOCUMENT.test(within) ? new TextDecoder().decode(content) : undefined;
    attachment.files.push({ within, content, text: contractIdOf(text) && asEdited(text ?? '') });
    attachments.set(name, attachment);
  }
  return [...attachments.values()];
}

/** A folder's files that may be the one which the contract came from, perhaps before an edit. */
function copiesIn({ files }: Attachment, contract: string) {
  const same = files.filter(({ text }) => text?.trim() === contract.trim());
  const id = contractIdOf(contract);
  return same.length > 0 ? same : files.filter(({ text }) => text && contractIdOf(text) === id);
}

/** Where in a folder the contract's own file is, and the way from there to the folder. */
function homeIn(attachment: Attachment, contract: string) {
  const [copy, ...rivals] = copiesIn(attachment, contract);
  if (!copy || rivals.some(({ within }) => directoryOf(within) !== directoryOf(copy.within)))
    return undefined;
  const way = copy.within.split('/').slice(2).fill('..').join('/') || '.';
  return { file: attachment.name + copy.within, way };
}

/** The paths in the contract that end in this name. */
function pathsTo(name: string, contract: string): string[] {
  const written = contract.split(/[\s"',[\]{}]+/).map((word) => word.replace(/^\.\/|\/$/g, ''));
  return [...new Set(written.filter((word) => word === name || word.endsWith(`/${name}`)))];
}

/**
 * A browser tells a file's name and not its folder. If the contract has one path that ends in the name, that
 * is the file's. Between several, such as v1/prompt.md and v2/prompt.md, only the user can choose.
 */
export function pathOf(attachment: Attachment, contract: string): string {
  const [only, rival] = pathsTo(attachment.name, contract);
  return attachment.path ?? homeIn(attachment, contract)?.way ?? (only && !rival ? only : attachment.name);
}

/** One that is chosen again takes the place of the earlier one, unless that may be meant for another path. */
export function withChosen(earlier: Attachment[], chosen: Attachment[], contract: string): Attachment[] {
  const replaced = earlier.filter(
    ({ name, path }) =>
      chosen.some((each) => each.name === name) && (path === undefined || pathsTo(name, contract).length < 2),
  );
  return [
    ...earlier.filter((each) => !replaced.includes(each)),
    ...chosen.map((each) => ({ ...each, path: replaced.find(({ name }) => name === each.name)?.path })),
  ];
}

/** The contract takes the place of its own file, so that a workspace around it goes without its gold. */
export function contractPathOf(attachments: Attachment[], contract: string): string {
  const [file = 'contract'] = attachments.flatMap((attachment) => {
    const home = homeIn(attachment, contract);
    return home && home.way === pathOf(attachment, contract).trim() ? home.file : [];
  });
  return `${file.replace(DOCUMENT, '')}.${tryParseJson(contract) === undefined ? 'yaml' : 'json'}`;
}

/** The contract and then the files, each where it lay on the user's machine. */
export function layOut(attachments: Attachment[], contract: string) {
  const own = { path: contractPathOf(attachments, contract), content: new TextEncoder().encode(contract) };
  const directory = directoryOf(own.path);
  const files = attachments.flatMap((attachment) => {
    assertPlaced(attachment, contract);
    const path = directory + pathOf(attachment, contract).trim();
    const copies = copiesIn(attachment, contract);
    return attachment.files
      .filter((file) => !copies.includes(file))
      .map(({ within, content }) => ({ path: path + within, content }));
  });
  return [own, ...files];
}

/** Otherwise it would go unread, and an older file of its name would be used in silence. */
function assertPlaced(attachment: Attachment, contract: string): void {
  const { name, path } = attachment;
  const paths = pathsTo(name, contract);
  if (path === undefined && paths.length > 1 && !paths.includes(name) && !homeIn(attachment, contract))
    refuse([], `${name} could be ${paths.join(' or ')}; type its path beside it, and remove any older one`);
}
