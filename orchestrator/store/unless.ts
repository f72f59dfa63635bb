/** The result of a file operation, or `undefined` if it fails with one of the expected codes. */
export function unless<T>(expectedCodes: string[], operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (expectedCodes.includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}
