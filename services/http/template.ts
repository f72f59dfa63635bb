// Request templates.
// They are split into parts once, so a value is never read as template, JSON or URL syntax.
import type { ExecuteCall } from '../../schemas/calls.js';
import { EvalmeshError, type Path, refuse } from '../../schemas/errors.js';
import { asText, isObject, type Json } from '../../schemas/json.js';
import { PLACEHOLDER, parsePlaceholder } from '../../schemas/placeholders.js';
import { suggest } from '../../schemas/validate.js';
import { parseHttpUrl, readVariable, withVariables } from '../common/options.js';
import { isHeaderValue } from './send.js';

type Render<T> = (call: ExecuteCall) => T;

const SOURCES: Record<string, Render<Json | undefined>> = {
  input: (call) => call.input,
  config: (call) => call.config,
  artifact: (call) => call.artifact?.content ?? '',
  executionContext: (call) => call.executionContext,
  runtimeContext: (call) => call.runtimeContext,
  idempotencyKey: (call) => call.idempotencyKey,
};

export class Templates {
  /** The keys of each placeholder seen so far, such as `['config', 'model']`. */
  readonly placeholders: string[][] = [];
  /** The values of those that name a variable, such as `env.TOKEN`. */
  readonly variables: Record<string, string> = {};

  /** A string that is one placeholder takes the value's JSON type. */
  json(template: Json, path: Path): Render<Json> {
    if (typeof template === 'string') {
      const [before, name, after, ...more] = template.split(PLACEHOLDER);
      if (name !== undefined && !before && !after && more.length === 0) return this.#value(name, path);
      return this.#text(template, path);
    }
    if (Array.isArray(template)) {
      const items = template.map((item, index) => this.json(item, [...path, index]));
      return (call) => items.map((render) => render(call));
    }
    if (!isObject(template)) return () => template;
    const fields = Object.entries(template).map(([key, value]) => {
      // YAML reads a bare {{input}} as a mapping whose key is "{ input }".
      if (/^\{.*\}$/.test(key))
        refuse(path, 'has a placeholder as a key; use it as a value, and put it in quotes: "{{input}}"');
      return [key, this.json(value, [...path, key])] as const;
    });
    return (call) => Object.fromEntries(fields.map(([key, render]) => [key, render(call)]));
  }

  header(template: string, path: Path): Render<string> {
    if (!isHeaderValue(template)) refuse(path, 'must be printable ASCII on one line');
    return this.#text(template, path, (value, name) =>
      isHeaderValue(value) ? value : unfit(name, 'is not printable ASCII on one line, as a header must be'),
    );
  }

  /** A variable may give the host, or the whole start of the address. */
  address(written: string, path: Path): string {
    return written.replace(/^\s*(\w+:\/\/)?[^/?]*/, (start) =>
      withVariables(start, (name) => this.#variable(name, path)),
    );
  }

  url(template: string, path: Path): { origin: string; path: Render<string> } {
    const [start = '', rest = ''] = template.trim().split(/(?<=^\w+:\/\/[^/?]*)(?=[/?])/);
    if (PLACEHOLDER.test(start))
      refuse(path, 'has a placeholder in its host; only {{env.NAME}} may stand there');
    const { origin } = parseHttpUrl(template.trim(), path);
    const parts = `${rest.startsWith('/') ? '' : '/'}${rest}`.split(PLACEHOLDER);
    const escaped = parts.map((part, at) => (at % 2 ? `{{${part}}}` : part.replace(/[^!-~]+/g, encodeURI)));
    const [pathname = '', query = ''] = escaped.join('').split(/(\?.*)/);
    // Percent-encoding leaves these three as they are, and a server would take them for another path.
    const renderPathname = this.#text(pathname, path, (value, name) =>
      /^\.{0,2}$/.test(value) ? unfit(name, 'would change the path') : encodeURIComponent(value),
    );
    const renderQuery = this.#text(query, path, (value) => encodeURIComponent(value));
    return { origin, path: (call) => renderPathname(call) + renderQuery(call) };
  }

  #text(template: string, path: Path, encode = (value: string, _name: string) => value): Render<string> {
    const parts = template.split(PLACEHOLDER).map((part, at): Render<string> => {
      if (at % 2 === 0) return () => part;
      const value = this.#value(part, path);
      return (call) => encode(asText(value(call)), part);
    });
    return (call) => parts.reduce((text, render) => text + render(call), '');
  }

  #variable(name: string, path: Path): string {
    const value = readVariable(name, path);
    this.variables[`env.${name}`] = value;
    return value;
  }

  #value(name: string, path: Path): Render<Json> {
    const { root, keys, find } = parsePlaceholder(name);
    this.placeholders.push([root, ...keys]);
    if (root === 'env' && keys.length > 0) {
      const secret = this.#variable(keys.join('.'), path);
      return () => secret;
    }
    const source = Object.hasOwn(SOURCES, root) ? SOURCES[root] : undefined;
    if (!source)
      refuse(path, `{{${name}}} is no placeholder; ${suggest(root, [...Object.keys(SOURCES), 'env.NAME'])}`);
    return (call) => {
      const value = find(source(call));
      if (value === undefined) throw new EvalmeshError('template-value-missing', `{{${name}}} has no value.`);
      return value;
    };
  }
}

function unfit(name: string, reason: string): never {
  throw new EvalmeshError('template-value-invalid', `The value of {{${name}}} ${reason}.`);
}
