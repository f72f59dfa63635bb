// Ollama and llama.cpp from conda-forge, on one thread each, with a small chat model. It needs micromamba and curl.
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { execa } from 'execa';
import { vi } from 'vitest';
import { CACHE } from './python.js';

export const MODEL = 'smol';
export const CONTEXT_TOKENS = 1024;

const HOME = join(CACHE, 'model-servers');
const SOURCE = 'https://huggingface.co/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main';
const FILES = [
  'config.json',
  'generation_config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'model.safetensors',
];
const MANIFEST = join(HOME, 'store/manifests/registry.ollama.ai/library', MODEL, 'latest');

/** Each has an environment of its own. In a shared one, Ollama loads llama.cpp's libraries and crashes. */
async function install(name: string, program: string): Promise<string> {
  const path = join(HOME, name, 'bin', program);
  if (!existsSync(path))
    await execa('micromamba', [
      'create',
      '-y',
      '-p',
      join(HOME, name),
      '-c',
      'conda-forge',
      `${name}=*=cpu*`,
    ]);
  return path;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await once(server.close(), 'close');
  return port;
}

async function serve(port: number, program: string, words: string[], env = {}) {
  const url = `http://127.0.0.1:${port}`;
  const child = execa(program, words, { env, stdio: 'ignore', reject: false });
  const isUp = async () =>
    (await fetch(`${url}/v1/models`)).ok || Promise.reject(new Error(`${program} is not ready`));
  await vi.waitFor(isUp, { timeout: 120_000, interval: 500 });
  const stop = async () => {
    child.kill();
    await child;
  };
  return { url, stop };
}

export async function startOllama() {
  const [ollama, port] = [await install('ollama', 'ollama'), await freePort()];
  const env = {
    HOME,
    OLLAMA_HOST: `127.0.0.1:${port}`,
    OLLAMA_MODELS: join(HOME, 'store'),
    OLLAMA_NO_CLOUD: '1',
  };
  const server = await serve(port, ollama, ['serve'], env);
  if (existsSync(MANIFEST)) return server;
  const cwd = join(HOME, 'weights');
  mkdirSync(cwd, { recursive: true });
  await execa('curl', ['-fsSL', '--remote-name-all', ...FILES.map((file) => `${SOURCE}/${file}`)], { cwd });
  writeFileSync(
    join(cwd, 'Modelfile'),
    `FROM .\nPARAMETER num_thread 1\nPARAMETER num_ctx ${CONTEXT_TOKENS}\n`,
  );
  await execa(ollama, ['create', MODEL], { cwd, env });
  return server;
}

/** It serves the GGUF file that Ollama made of the weights. */
export async function startLlamaCpp() {
  if (!existsSync(MANIFEST)) await (await startOllama()).stop();
  const { layers } = JSON.parse(readFileSync(MANIFEST, 'utf8'));
  const { digest } = layers.find(({ mediaType }) => mediaType.endsWith('.model'));
  const [program, port] = [await install('llama.cpp', 'llama-server'), await freePort()];
  const model = join(HOME, 'store/blobs', digest.replace(':', '-'));
  return serve(port, program, ['-m', model, ...`--port ${port} -t 1 -np 1 -c ${CONTEXT_TOKENS}`.split(' ')]);
}
