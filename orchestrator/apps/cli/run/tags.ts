import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Tags } from '../../../../schemas/plan.js';

/** A CI checks out a commit without its branch, and for a pull request, a merge that nobody pushed. */
const BRANCH_VARIABLES = [
  'GITHUB_HEAD_REF',
  'GITHUB_REF_NAME',
  'CI_COMMIT_REF_NAME',
  'BUILDKITE_BRANCH',
  'CIRCLE_BRANCH',
];
const COMMIT_VARIABLES = ['GITHUB_SHA', 'CI_COMMIT_SHA', 'BUILDKITE_COMMIT', 'CIRCLE_SHA1'];
const TARGET_VARIABLES = [
  'GITHUB_BASE_REF',
  'CI_MERGE_REQUEST_TARGET_BRANCH_NAME',
  'BUILDKITE_PULL_REQUEST_BASE_BRANCH',
];

/** `branch`, `commit` and `dirty`, as far as the CI or the directory's repository tells them. */
export async function findSourceTags(directory: string, env = process.env): Promise<Tags> {
  const firstOf = (names: string[]) => names.map((name) => env[name]).find(Boolean);
  const git = await readGit(directory);
  const branch = firstOf(BRANCH_VARIABLES) ?? git.branch;
  const ciCommit = firstOf(COMMIT_VARIABLES);
  const commit = ciCommit ?? git.commit;
  return {
    // A fork's own "main" must not pass for the branch that it asks to join.
    ...(branch && { branch: branch === firstOf(TARGET_VARIABLES) ? `fork/${branch}` : branch }),
    ...(commit && { commit }),
    // In a CI, it is the build that has changed the files.
    ...(git.isDirty && !ciCommit && { dirty: 'true' }),
  };
}

async function readGit(cwd: string): Promise<{ branch?: string; commit?: string; isDirty?: boolean }> {
  const words = [
    '--no-optional-locks',
    '-c',
    'core.fsmonitor=false',
    'status',
    '--porcelain=v2',
    '--branch',
    '--no-ahead-behind',
    '--untracked-files=no',
  ];
  // Without git, or outside a repository, there is nothing to tell.
  const { stdout } = await promisify(execFile)('git', words, { cwd, maxBuffer: 2 ** 28 }).catch(() => ({
    stdout: '',
  }));
  return {
    branch: stdout.match(/^# branch\.head (?!\(detached\))(.+)$/m)?.[1],
    commit: stdout.match(/^# branch\.oid (\w+)$/m)?.[1],
    isDirty: /^[^#\n]/m.test(stdout),
  };
}
