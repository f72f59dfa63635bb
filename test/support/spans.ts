const flatten = (attributes = []) =>
  Object.fromEntries(
    attributes.map(({ key, value }) => [
      key,
      'intValue' in value ? Number(value.intValue) : Object.values(value)[0],
    ]),
  );

/** The spans of an OTLP request in JSON, with their attributes as plain objects. */
export const spansIn = ({ resourceSpans }) =>
  resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        resource: flatten(resource.attributes),
        attributes: flatten(span.attributes),
        events: (span.events ?? []).map(({ name, attributes }) => ({ name, ...flatten(attributes) })),
      })),
  );

export const named = (spans, name) => spans.filter((span) => span.name === name);

/** The names from a span's root down to it. */
export function pathOf(spans, span): string {
  const parent = spans.find(
    ({ traceId, spanId }) => traceId === span.traceId && spanId === span.parentSpanId,
  );
  return parent ? `${pathOf(spans, parent)} > ${span.name}` : span.name;
}
