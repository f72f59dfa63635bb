// What evalmesh itself reads of OpenTelemetry's variables. The SDK reads the others.

const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;

export interface Settings {
  protocol: (typeof PROTOCOLS)[number];
  collector: { host: string; port: number };
  /** Inputs, outputs, expected answers and whatever may quote them are exported too. */
  withGold: boolean;
}

/** Undefined when nothing is to be exported. Throws for a value that the SDK would replace with its default. */
export function readSettings(env: NodeJS.ProcessEnv): Settings | undefined {
  const read = (name: string) => env[name]?.trim() || undefined;
  const isTrue = (name: string) => read(name)?.toLowerCase() === 'true';
  const nameOf = (option: string) => {
    const specific = `OTEL_EXPORTER_OTLP_TRACES_${option}`;
    return read(specific) ? specific : `OTEL_EXPORTER_OTLP_${option}`;
  };

  const endpoint = read(nameOf('ENDPOINT'));
  if (!endpoint || isTrue('OTEL_SDK_DISABLED')) return undefined;
  if (!/\botlp\b/i.test(read('OTEL_TRACES_EXPORTER') ?? 'otlp')) return undefined;

  const asked = read(nameOf('PROTOCOL')) ?? 'http/protobuf';
  const protocol = PROTOCOLS.find((each) => each === asked);
  if (!protocol)
    throw new Error(`${nameOf('PROTOCOL')} is "${asked}"; set it to one of ${PROTOCOLS.join(', ')}`);
  const hasScheme = /^https?:\/\//i.test(endpoint);
  const url = URL.parse(hasScheme ? endpoint : `https://${endpoint}`);
  if (!url || (!hasScheme && protocol !== 'grpc'))
    throw new Error(`${nameOf('ENDPOINT')} is not a URL; write it as http://HOST:PORT`);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const port = Number(url.port || (url.protocol === 'http:' ? 80 : 443));
  return { protocol, collector: { host, port }, withGold: isTrue('EVALMESH_OTEL_GOLD') };
}
