/** Checks that ajv has already compiled, by their schemas' keys. The build fills it. */
export const precompiled: Record<string, () => (value: unknown) => boolean> = {};
