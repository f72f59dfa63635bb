const REUSED: Record<string, string> = {
  'failed-calls': 'the outputs; the calls that timed out or lost their connection are made again',
  execution: 'the outputs; they are scored again, and no executor is called',
  evaluation: 'the outputs and their scores; no service is called',
  analysis: 'the outputs, scores and intervals; only the decision is made again',
};

export function explainReuse({ runId, depth = 'execution' }: { runId: string; depth?: string }): string {
  return `Reused from run ${runId}: ${REUSED[depth]}.`;
}
