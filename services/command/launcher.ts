// Starts a program under Landlock, which needs no privileges, and times it. Node cannot make the system calls,
// and sees a program end only once it is done with other trials. Perl has neither trouble.
import { spawnSync } from 'node:child_process';
import which from 'which';
import type { ProcessOptions } from '../resources/process.js';

/** What a program may read. Writing, listing directories and the network are not limited. */
export interface Access {
  readable: string[];
  /** With these, everything else is readable too. All are real paths. */
  hidden: string[];
}

export type Launch = Pick<ProcessOptions, 'executablePath' | 'reportsDuration'> & { arguments: string[] };

/** Starts the launcher's own complaints. */
export const LAUNCH_FAILED = 'evalmesh launcher: ';

const SYSTEM_CALLS: Record<string, [prctl: number, clockGettime: number]> = {
  x64: [157, 228],
  arm64: [167, 113],
  riscv64: [167, 113],
  ppc64: [171, 246],
  arm: [172, 263],
};

const START = String.raw`
sub fail { print STDERR "${LAUNCH_FAILED}$_[0]: $!\n"; exit 126 }
my ($prctl, $clock) = splice @ARGV, 0, 2;`;

// Landlock can only allow, so a path is hidden by allowing all that lies beside the way down to it.
const CONFINE = String.raw`
my ($CREATE, $ADD_RULE, $RESTRICT, $READ_FILE, $O_PATH, $NO_NEW_PRIVS) = (444, 445, 446, 4, 010000000, 38);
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
`;

// It writes the milliseconds to descriptor 3, and then ends as the program did.
const RUN = `
exit unless @ARGV;
sub now {
  my $time = pack "l!2", 0, 0;
  syscall($clock + 0, 1, $time);
  my ($seconds, $nanoseconds) = unpack "l!2", $time;
  $seconds * 1e3 + $nanoseconds / 1e6;
}
open my $report, ">&=", 3;
my $start = now();
my $pid = fork // fail "$ARGV[0] could not start";
unless ($pid) { exec { $ARGV[0] } @ARGV or fail "$ARGV[0] could not start" }
$SIG{$_} = "IGNORE" for qw(TERM INT HUP PIPE);
close STDIN;
waitpid $pid, 0;
my $status = $?;
syswrite $report, now() - $start;
$SIG{$_} = "DEFAULT" for qw(TERM INT HUP PIPE);
kill $status & 127, $$ if $status & 127;
exit($status & 127 ? 128 : $status >> 8);
`;

type Launcher = (launch: Launch, access?: Access) => Launch;

/** Returns the function that wraps a command line, or why this Linux machine cannot do it. */
export function findLauncher({ confines }: { confines: boolean }): Launcher | { obstacle: string } {
  const perl = which.sync('perl', { path: `/usr/bin:${process.env.PATH}`, nothrow: true });
  const calls = SYSTEM_CALLS[process.arch];
  if (!perl) return { obstacle: 'perl, which starts it under Landlock, is not installed' };
  if (!calls) return { obstacle: `the processor ${process.arch} is not supported` };
  const start = ['-e', START + (confines ? CONFINE : '') + RUN, '--', ...calls.map(String)];
  const rules = ({ readable = [], hidden = [] }: Partial<Access> = {}) =>
    confines ? [...readable.map((path) => `+${path}`), ...hidden.map((path) => `-${path}`), '--'] : [];
  const { status, stderr } = spawnSync(perl, [...start, ...rules()], { env: {}, encoding: 'utf8' });
  if (status !== 0) return { obstacle: stderr?.replace(LAUNCH_FAILED, '').trim() || `${perl} does not run` };
  return ({ executablePath, arguments: words }, access) => ({
    executablePath: perl,
    arguments: [...start, ...rules(access), executablePath, ...words],
    reportsDuration: true,
  });
}

/** For a program that is not confined. Where there is no launcher, it is started as it is. */
export function withTiming(launch: Launch): Launch {
  const wrap = process.platform === 'linux' && findLauncher({ confines: false });
  return typeof wrap === 'function' ? wrap(launch) : launch;
}
