// The files that `omk.custom-executor-exchange/v1` hands to a trial, and the descriptors that name them.
import { mkdir, writeFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import type { TrialContext } from '../../schemas/calls.js';
import type { Artifact, MockPlan } from '../../schemas/controls.js';
import { canonicalJson, digestBytes } from '../../schemas/json.js';
import { writeArtifact } from '../resources/artifact.js';
import { replyText } from '../resources/mocks/intercept.js';
import { unpackWorkspace } from '../resources/workspace.js';
import { artifactOf } from './declaration.js';

const MEDIA_TYPES: Record<string, string> = {
  '.md': 'text/markdown',
  '.json': 'application/json',
  '.yaml': 'application/yaml',
  '.yml': 'application/yaml',
};

export type Snapshots = Awaited<ReturnType<typeof writeSnapshots>>;

/** Fills a trial's private directory. `archive` is its workspace, if it has one. */
export async function writeSnapshots(root: string, trial: TrialContext, archive: Uint8Array | undefined) {
  const workingDirectory = join(root, 'work');
  const resources = new Map<string, object>();

  async function addFile(resourceKind: string, content: string, mediaType: string, prefix = resourceKind) {
    const descriptor = describe(
      prefix,
      content,
      mediaType,
      resourceKind === 'artifact' ? 'sensitive' : 'secret',
    );
    const { resourceId } = descriptor;
    const snapshotPath = join(root, resourceId + extensionOf(mediaType));
    const known = resources.get(resourceId) as { descriptor: typeof descriptor } | undefined;
    if (known) return known.descriptor;
    const lease = { snapshotKind: 'file', leaseMode: 'immutable-snapshot', snapshotPath };
    resources.set(resourceId, { resourceId, resourceKind, descriptor, ...lease });
    await writeFile(snapshotPath, content, { mode: 0o400 });
    return descriptor;
  }

  async function addDirectory(artifact: Artifact, prefix: string) {
    const snapshotPath = join(root, 'artifact');
    const size = await writeArtifact(artifact, snapshotPath);
    const tree = canonicalJson([artifact.content, artifact.files]);
    const mediaType = 'application/vnd.omk.knowledge-artifact-tree';
    const descriptor = { ...describe(prefix, tree, mediaType, 'sensitive'), size };
    const { resourceId } = descriptor;
    const lease = { snapshotKind: 'directory', leaseMode: 'immutable-snapshot', snapshotPath };
    resources.set(resourceId, { resourceId, resourceKind: 'artifact', descriptor, ...lease });
    return descriptor;
  }

  async function addWorkspace(bytes: Uint8Array) {
    const descriptor = describe('workspace', bytes, 'application/vnd.omk.workspace-tree', 'sensitive');
    const { resourceId } = descriptor;
    const paths = { baseSnapshotPath: join(root, 'base'), overlayPath: workingDirectory };
    for (const path of Object.values(paths)) await unpackWorkspace(bytes, path);
    const lease = { snapshotKind: 'directory', leaseMode: 'copy-on-write-overlay', ...paths };
    resources.set(resourceId, { resourceId, resourceKind: 'workspace', descriptor, ...lease });
    return descriptor;
  }

  async function addMocks(plan: MockPlan) {
    const rules = [];
    for (const { tool, match, replies } of plan.rules) {
      const payloads = [];
      for (const reply of replies) {
        const mediaType = typeof reply === 'string' ? 'text/plain' : 'application/json';
        payloads.push(await addFile('mock-payload', replyText(reply), mediaType));
      }
      const rule = await addFile('mock-rule', canonicalJson({ tool, match }), 'application/json');
      rules.push({ mockId: `mock-${rules.length + 1}`, rule, payloads });
    }
    const content = canonicalJson({
      schemaVersion: 'omk.mock-interception-plan/v1',
      strict: plan.strict,
      rules,
    });
    return addFile('mock-plan', content, 'application/vnd.omk.mock-interception-plan+json');
  }

  await mkdir(workingDirectory);
  const artifact = artifactOf(trial);
  const { content, files, locator = '.md' } = artifact;
  const prefix = `artifact-${hex(trial.variantId).slice(0, 16)}`;
  const { mcpConfig, mockInterception } = trial.controls ?? {};
  const artifactType = MEDIA_TYPES[extname(`file${locator}`).toLowerCase()] ?? 'text/plain';
  return {
    workingDirectory,
    artifact: await (files
      ? addDirectory(artifact, prefix)
      : addFile('artifact', content ?? '', artifactType, prefix)),
    workspace: archive && (await addWorkspace(archive)),
    mcpConfig: mcpConfig && (await addFile('mcp-config', canonicalJson(mcpConfig), 'application/json')),
    mockPlan: mockInterception && (await addMocks(mockInterception)),
    resources: [...resources.keys()].sort().map((resourceId) => resources.get(resourceId)),
  };
}

function describe(prefix: string, content: string | Uint8Array, mediaType: string, classification: string) {
  const digits = hex(content);
  const size = Buffer.byteLength(content);
  return { resourceId: `${prefix}-${digits}`, digest: `sha256:${digits}`, mediaType, classification, size };
}

function hex(content: string | Uint8Array): string {
  return digestBytes(content).slice('sha256:'.length);
}

function extensionOf(mediaType: string): string {
  return Object.keys(MEDIA_TYPES).find((extension) => MEDIA_TYPES[extension] === mediaType) ?? '';
}
