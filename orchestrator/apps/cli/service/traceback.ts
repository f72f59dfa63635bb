// Picks the tracebacks of Python, Node, Java and Go out of a program's output.

/** `logged` leaves out whatever may have come from a call, and so may be a gold answer. */
export type TracebackLine = { full: string; logged: string };

const MAX_LINES = 40;
const MAX_LINE_LENGTH = 300;

const PYTHON_FRAME = /^ {2}File "[^"]+", line \d+(, in [\w<>]+)?$/;
const FRAME = /^\s+at \S.*(\.\w+|node:[\w/]+)(:\d+)+\)?( \{)?$|^\t\S+\.go:\d+( \+0x\w+)?$/;
const LIBRARY =
  /(site|dist)-packages|\/lib\/python|node_modules|[( ]node:|\(java\.\w+\/|\/src\/(net|runtime)\//;
const EXCEPTION =
  /(?<=^|^Exception in thread "[^"]*" )[\w.$]*(Error|Exception|Timeout)(?=$|:| \[)|\bpanic(?=:| serving)/;

/**
 * Each frame and each kind of exception is kept once. So 400 equal tracebacks read as one, even when threads
 * wrote them through each other, and later output does not push them out.
 */
export class Tracebacks {
  readonly #lines = new Map<string, TracebackLine>();

  constructor(private readonly onLine: (line: TracebackLine) => void) {}

  /** Returns what takes the lines of one stream. */
  createReader(): (line: string) => void {
    let previous = '';
    /** The last line of code in the Python traceback that is being written. */
    let code: string | undefined;
    /** Threads write through each other, so several Python tracebacks may await their exceptions. */
    let unfinished = 0;
    /** The other languages name the exception before its frames. */
    let heading: string | undefined;
    return (whole) => {
      const line = whole.slice(0, MAX_LINE_LENGTH);
      if (line.startsWith('Traceback (most recent call last)')) unfinished++;
      else if (PYTHON_FRAME.test(line)) {
        code = '';
        this.#addFrame(line);
      } else if (PYTHON_FRAME.test(previous) && line.startsWith('    ')) {
        code = line;
      } else if (FRAME.test(line)) {
        if (heading) this.#addException(heading);
        heading = undefined;
        this.#addFrame(line);
      } else if (EXCEPTION.test(line)) {
        if (code === undefined && unfinished === 0) heading = line;
        else this.#addException(line, code);
        unfinished = Math.max(0, unfinished - 1);
        code = undefined;
      }
      previous = line;
    };
  }

  #addFrame(line: string): void {
    if (!LIBRARY.test(line)) this.#add(line, { full: line, logged: line });
  }

  #addException(full: string, code = ''): void {
    const [kind = ''] = EXCEPTION.exec(full) ?? [];
    // The key that the program asked for by name is its own text.
    const key = /^KeyError: '(\w+)'$/.exec(full)?.[1];
    const isOwn = key !== undefined && [`["${key}"]`, `['${key}']`].some((read) => code.includes(read));
    this.#add(kind, { full, logged: isOwn ? full : kind });
  }

  #add(key: string, line: TracebackLine): void {
    if (this.#lines.has(key) || this.#lines.size >= MAX_LINES) return;
    this.#lines.set(key, line);
    this.onLine(line);
  }
}

export function formatTraceback(command: string, lines: TracebackLine[], isTerminal: boolean): string {
  const isCut = !isTerminal && lines.some(({ full, logged }) => full !== logged);
  return [
    `${command} printed this traceback:`,
    ...lines.map(({ full, logged }) => `  ${isTerminal ? full : logged}`),
    ...(isCut ? ["An exception's message can quote a gold answer, so it is shown only on a terminal."] : []),
  ].join('\n');
}
