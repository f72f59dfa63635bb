import type { LabelItem } from '../../../../proto/gen/evalmesh/v1/label_service_pb.js';
import { Said, TraceView } from '../report/conversation.js';
import { Card } from '../ui/layout.js';

export function Item({ item: { inputJson, expectedJson, contextJson, answers } }: { item: LabelItem }) {
  const titles = answers.length === 1 ? ['Output'] : ['First', 'Second'];
  const part = (title: string, json: string | undefined) =>
    json !== undefined && (
      <Card title={title}>
        <Said value={JSON.parse(json)} />
      </Card>
    );
  return (
    <>
      <div className="columns">
        {part('Input', inputJson)}
        {part('Expected', expectedJson)}
        {part('Context', contextJson)}
      </div>
      <div className="columns">
        {answers.map(({ outputJson = '""', traceJson }, at) => (
          <Card key={titles[at]} title={titles[at] ?? ''}>
            <Said value={JSON.parse(outputJson)} />
            {traceJson && <TraceView trace={JSON.parse(traceJson)} />}
          </Card>
        ))}
      </div>
    </>
  );
}
