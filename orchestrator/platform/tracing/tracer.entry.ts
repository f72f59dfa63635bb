// Makes spans with the OpenTelemetry SDK. It registers nothing globally, so a program's own setup is untouched.
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { createRunSpans } from './run-spans.js';
import { SpanHandover } from './span-handover.js';
import type { StartTracer } from './trace-run.js';

let handover: SpanHandover | undefined;

export const startTracer: StartTracer = (run, settings) => {
  if (!handover?.isAlive) handover = new SpanHandover(settings, run.onProblem);
  const processor = handover;
  const source = new BasicTracerProvider({ spanProcessors: [processor] }).getTracer('evalmesh');
  const spans = createRunSpans(source, run, settings.withGold);

  const safely =
    <Words extends unknown[], T>(method: (...words: Words) => T) =>
    (...words: Words): T | undefined => {
      try {
        return method(...words);
      } catch (error) {
        // Its message could quote gold.
        return void processor.report(`a span was lost to a ${(error as Error).name}`);
      }
    };

  return {
    startCall: safely((...words) => {
      const call = spans.startCall(...words);
      return call && { ...call, describe: safely(call.describe), end: safely(call.end) };
    }),
    takeCall: safely(spans.takeCall),
    endTrial: safely(spans.endTrial),
    end: safely((outcome) => {
      spans.end(outcome);
      void processor.forceFlush();
    }),
  };
};
