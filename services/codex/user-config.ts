// The little that is taken from the user's own Codex home: the login, and the default model.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { refuse } from '../../schemas/errors.js';
import { isObject, type Json } from '../../schemas/json.js';
import { textAt } from '../common/model.js';

function userFile(name: string): string | undefined {
  const path = resolve(process.env.CODEX_HOME || join(homedir(), '.codex'), name);
  return existsSync(path) ? path : undefined;
}

export function findLogin(): string {
  return (
    userFile('auth.json') ??
    refuse([], 'Codex has no auth.json; run `codex login`, or name a variable that holds a key in apiKeyEnv')
  );
}

/** The selected profile's setting, or else the top-level one. */
export function readUserSetting(name: 'model' | 'model_provider'): string | undefined {
  const file = userFile('config.toml');
  if (!file) return undefined;
  const config = parseToml(file);
  const profile = textAt(config, '/profile');
  const profiles = isObject(config) && isObject(config.profiles) ? config.profiles : {};
  return (profile && textAt(profiles[profile], `/${name}`)) || textAt(config, `/${name}`);
}

function parseToml(file: string): Json {
  try {
    return parse(new TextDecoder().decode(readFileSync(file))) as Json;
  } catch (error) {
    // The parser's own message quotes the file, which may hold tokens.
    if (error instanceof TomlError) refuse([], `${file}:${error.line} is not valid TOML; correct it`);
    throw error;
  }
}
