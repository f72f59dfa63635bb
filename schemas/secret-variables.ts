const NAME = /(key|token|secret|password)$/i;
/** Neither a path, nor so short that it could be in a text by chance. */
const VALUE = /^[^\s/]\S{15,}$/;

/** The values in a user's whole environment that are surely credentials. */
export function secretsAmong(variables: Record<string, string | undefined>): string[] {
  return Object.entries(variables).flatMap(([name, value = '']) =>
    NAME.test(name) && VALUE.test(value) ? value : [],
  );
}
