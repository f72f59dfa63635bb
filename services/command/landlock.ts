// Starts a program under Landlock, which needs no privileges. Node cannot make the system calls, and Perl can.
import { spawnSync } from 'node:child_process';
import which from 'which';
import type { ProcessOptions } from '../resources/process.js';

/** What a program may read. Writing, listing directories and the network are not limited. */
export interface Access {
  readable: string[];
  /** With these, everything else is readable too. All are real paths. */
  hidden: string[];
}

export type Launch = Required<Pick<ProcessOptions, 'executablePath' | 'arguments'>>;

/** Starts the launcher's own complaints. */
export const LAUNCH_FAILED = 'evalmesh launcher: ';

const PRCTL: Record<string, number> = { x64: 157, arm64: 167, riscv64: 167, ppc64: 171, arm: 172 };

// Landlock can only allow, so a path is hidden by allowing all that lies beside the way down to it.
const LAUNCHER = String.raw`
sub fail { print STDERR "${LAUNCH_FAILED}$_[0]: $!\n"; exit 126 }
my ($CREATE, $ADD_RULE, $RESTRICT, $READ_FILE, $O_PATH, $NO_NEW_PRIVS) = (444, 445, 446, 4, 010000000, 38);
my $prctl = shift;
my $abi = syscall($CREATE, 0, 0, 1);
fail "the kernel offers no Landlock" if $abi < 1;
# Unless it is handled and allowed, no file can be moved to another directory.
my $refer = $abi > 1 ? 1 << 13 : 0;
my $handled = pack "LL", $READ_FILE | $refer, 0;
my $rules = syscall($CREATE, $handled, 8, 0);
fail "cannot make Landlock rules" if $rules < 0;
sub allow {
  sysopen(my $file, $_[0], $O_PATH) or return;
  my $rule = pack "LLl", $_[1], 0, fileno $file;
  syscall($ADD_RULE, $rules, 1, $rule, 0);
}
my (%hidden, %above);
while ((my $word = shift) ne "--") {
  my $path = substr $word, 1;
  if ($word =~ /^\+/) { allow $path, $READ_FILE; next }
  $hidden{$path} = 1;
  $above{$path} = 1 while $path =~ s{/[^/]*\z}{};
}
for my $directory (keys %above) {
  next if grep { index("$directory/", "$_/") == 0 } keys %hidden;
  opendir(my $list, "$directory/") or next;
  for my $path (map { "$directory/$_" } grep { !/^\.\.?\z/ } readdir $list) {
    allow $path, $READ_FILE unless $hidden{$path} || $above{$path} || -l $path;
  }
}
allow "/", $refer if $refer;
fail "cannot apply Landlock" if syscall($prctl + 0, $NO_NEW_PRIVS, 1, 0, 0, 0) || syscall($RESTRICT, $rules, 0);
exit unless @ARGV;
exec { $ARGV[0] } @ARGV or fail "$ARGV[0] could not start";
`;

/** Returns the function that wraps a command line, or why this machine cannot do it. */
export function findLandlock(): ((launch: Launch, access: Access) => Launch) | { obstacle: string } {
  const perl = which.sync('perl', { path: `/usr/bin:${process.env.PATH}`, nothrow: true });
  const prctl = PRCTL[process.arch];
  if (!perl) return { obstacle: 'perl, which starts it under Landlock, is not installed' };
  if (!prctl) return { obstacle: `the processor ${process.arch} is not supported` };
  const start = ['-e', LAUNCHER, '--', String(prctl)];
  const { status, stderr } = spawnSync(perl, [...start, '--'], { env: {}, encoding: 'utf8' });
  if (status !== 0) return { obstacle: stderr?.replace(LAUNCH_FAILED, '').trim() || `${perl} does not run` };
  return ({ executablePath, arguments: words }, { readable, hidden }) => ({
    executablePath: perl,
    arguments: [
      ...start,
      ...readable.map((path) => `+${path}`),
      ...hidden.map((path) => `-${path}`),
      '--',
      executablePath,
      ...words,
    ],
  });
}
