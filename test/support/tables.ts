import { zipSync } from 'fflate';
import { parquetWriteBuffer } from 'hyparquet-writer';

/** Rows of objects as a Parquet file. `options` are the writer's. */
export function parquetOf(rows: object[], options = {}): Buffer {
  const columnData = Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) }));
  return Buffer.from(parquetWriteBuffer({ columnData, ...options }));
}

/** A plain value, or a cell as it is stored. A `format` that is a number is a built-in one. */
type Cell =
  string | number | null | { value?: unknown; type?: string; format?: string | number; formula?: string };
type Sheet = Cell[][] | { rows: Cell[][]; merges?: string[]; hidden?: boolean };

const SCHEMAS = 'http://schemas.openxmlformats.org';
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`;
const NAMESPACES = `xmlns="${SCHEMAS}/spreadsheetml/2006/main" xmlns:r="${RELATIONS}"`;

const xml = (text) => String(text).replace(/[&<"]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const each = (items, write) => [...items].map(write).join('');
const relations = (targets) =>
  `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${each(targets, ([type, target], at) => `<Relationship Id="rId${at}" Type="${RELATIONS}/${type}" Target="${target}"/>`)}</Relationships>`;

/** A workbook as Excel stores it. `properties` is XML for the workbook's own part. */
export function xlsxOf(sheets: Record<string, Sheet>, properties = ''): Buffer {
  const strings = new Map();
  const formats = new Map([[0, 0]]);
  const indexIn = (map, key) => map.get(key) ?? map.set(key, map.size).get(key);
  function cellOf(cell, address) {
    if (cell === null) return '';
    const stored = typeof cell === 'string' ? { type: 's', value: indexIn(strings, cell) } : cell;
    const {
      value,
      type = 'n',
      format = 0,
      formula,
    } = typeof stored === 'number' ? { value: stored } : stored;
    const content = `${formula ? `<f>${xml(formula)}</f>` : ''}<v>${xml(value ?? '')}</v>`;
    return `<c r="${address}" t="${type}" s="${indexIn(formats, format)}">${content}</c>`;
  }
  const rowOf = (cells, at) =>
    `<row r="${at + 1}">${each(cells, (cell, column) => cellOf(cell, String.fromCharCode(65 + column) + (at + 1)))}</row>`;
  const all = Object.entries(sheets).map(([name, sheet]) => ({
    name,
    ...(Array.isArray(sheet) ? { rows: sheet } : sheet),
  }));
  const parts = all.map(({ rows, merges = [] }, at) => [
    `xl/sheet${at}.xml`,
    `<worksheet ${NAMESPACES}><sheetData>${each(rows, rowOf)}</sheetData><mergeCells>${each(merges, (range) => `<mergeCell ref="${range}"/>`)}</mergeCells></worksheet>`,
  ]);
  const idOf = (format, at) => (typeof format === 'number' ? format : 164 + at);
  const codes = each(formats.keys(), (code, at) =>
    typeof code === 'string' ? `<numFmt numFmtId="${idOf(code, at)}" formatCode="${xml(code)}"/>` : '',
  );
  const styles = each(
    formats.keys(),
    (code, at) => `<xf numFmtId="${idOf(code, at)}" applyNumberFormat="1"/>`,
  );
  const tabs = each(
    all,
    ({ name, hidden }, at) =>
      `<sheet name="${name}" sheetId="${at + 1}" r:id="rId${at}" state="${hidden ? 'hidden' : 'visible'}"/>`,
  );
  return zipOf({
    ...Object.fromEntries(parts),
    '_rels/.rels': relations([['officeDocument', 'xl/workbook.xml']]),
    'xl/_rels/workbook.xml.rels': relations([
      ...all.map((_, at) => ['worksheet', `sheet${at}.xml`]),
      ['sharedStrings', 'sharedStrings.xml'],
      ['styles', 'styles.xml'],
    ]),
    'xl/workbook.xml': `<workbook ${NAMESPACES}>${properties}<sheets>${tabs}</sheets></workbook>`,
    'xl/sharedStrings.xml': `<sst ${NAMESPACES}>${each(strings.keys(), (text) => `<si><t xml:space="preserve">${xml(text)}</t></si>`)}</sst>`,
    'xl/styles.xml': `<styleSheet ${NAMESPACES}><numFmts>${codes}</numFmts><cellXfs>${styles}</cellXfs></styleSheet>`,
  });
}

export function zipOf(files: Record<string, string | Buffer>): Buffer {
  return Buffer.from(
    zipSync(Object.fromEntries(Object.entries(files).map(([name, data]) => [name, Buffer.from(data)]))),
  );
}
