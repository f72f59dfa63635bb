export interface AttachedFile {
  /** Relative, and from the same directory for all files. */
  path: string;
  content: Uint8Array;
}

export interface ReadContract {
  /** Names no file: each is stored, or read into it. */
  contractJson: string;
  ignoredColumns: string[];
  /** What its workspaces were packed without, since it may hold gold. */
  leftOut: string[];
}

/**
 * Reads a contract, which is the first of `files`, and the others that it names. It reads no other file.
 * A refusal, also one from `use`, has the file and line that the user wrote.
 */
export type FileReader = <T>(
  files: AttachedFile[],
  options: { upload(content: AsyncIterable<Uint8Array>): Promise<string>; signal: AbortSignal },
  use: (read: ReadContract) => Promise<T>,
) => Promise<T>;
