import { useMutation, useQuery } from '@tanstack/react-query';
import { useEffect, useEffectEvent, useState } from 'react';
import type { ClaimLabelItemResponse } from '../../../../proto/gen/evalmesh/v1/label_service_pb.js';
import { must } from '../../../core/plan/checks.js';
import { formatCount } from '../../../views/numbers.js';
import { api, queries } from '../api.js';
import { Empty, PageHeading } from '../ui/layout.js';
import { Load, Problem } from '../ui/load.js';
import { Decide } from './decide.js';
import { Item } from './item.js';

/** What to show next. Each turn asks the server anew, so a reload loses nothing. */
interface Turn {
  count: number;
  skippedItemIds: string[];
  itemId?: string;
}

interface Action {
  key: string;
  name: string;
  run(): Promise<Partial<Turn> | undefined>;
}

export function Labelling({ runId }: { runId: string }) {
  const [turn, setTurn] = useState<Turn>({ count: 0, skippedItemIds: [] });
  const query = useQuery({
    queryKey: ['label-item', runId, turn],
    queryFn: () => api.labels.claimLabelItem({ runId, ...turn }),
    placeholderData: (earlier) => earlier,
    gcTime: 0,
  });
  const acting = useMutation({
    mutationFn: (action: Action) => action.run(),
    onSuccess: (next) => {
      setTurn({ ...turn, itemId: undefined, ...next, count: turn.count + 1 });
      scrollTo(0, 0);
    },
  });
  const actions = query.data ? actionsOf(runId, turn, query.data) : [];
  // A key must never label an item that is not on the screen yet.
  const isReady = query.isSuccess && !query.isPlaceholderData && !acting.isPending;
  // Two keys can come before the page is drawn again.
  const act = (action: Action) => isReady && queries.isMutating() === 0 && acting.mutate(action);
  const onKey = useEffectEvent(({ key, repeat, ctrlKey, metaKey, altKey }: KeyboardEvent) => {
    const action = actions.find((each) => each.key === key.toLowerCase());
    if (action && !(repeat || ctrlKey || metaKey || altKey)) act(action);
  });
  useEffect(() => {
    addEventListener('keydown', onKey);
    return () => removeEventListener('keydown', onKey);
  }, []);

  return (
    <Load query={query}>
      {({ queue, item }) => {
        const { criterion, scale, itemCount, labelledCount } = must(queue);
        return (
          <>
            <PageHeading
              title="Labels"
              note={`${formatCount(labelledCount)} of ${formatCount(itemCount)} labelled · ${runId}`}
            />
            <progress
              className="label-progress"
              aria-label="Labelled"
              value={labelledCount}
              max={itemCount}
            />
            <section className="card label-criterion" aria-label="Criterion">
              <p className="lead">{criterion}</p>
              <p className="muted">Answer with {scale}.</p>
            </section>
            {item ? (
              <Item key={item.itemId} item={item} />
            ) : labelledCount === itemCount ? (
              <Empty title="Every item has a label">A run that is built on this one decides with them.</Empty>
            ) : (
              <Empty title="Nothing is left for you">
                The rest are skipped, or open in someone else's console. An item with no label counts as
                missing.
              </Empty>
            )}
            {actions.length > 0 && (
              <section className="card label-bar" aria-label="Your label">
                <div className="row">
                  {actions.map((action) => (
                    <button
                      key={action.key}
                      type="button"
                      aria-disabled={!isReady}
                      onClick={() => act(action)}
                    >
                      <kbd>{action.key}</kbd> {action.name}
                    </button>
                  ))}
                </div>
                {acting.error && <Problem error={acting.error} />}
              </section>
            )}
            {!item && <Decide runId={runId} />}
          </>
        );
      }}
    </Load>
  );
}

function actionsOf(
  runId: string,
  { skippedItemIds }: Turn,
  { queue, item, lastItemId }: ClaimLabelItemResponse,
): Action[] {
  const { choices } = must(queue);
  const initials = choices.map((choice) => choice.charAt(0));
  const isDistinct =
    new Set(initials).size === choices.length && choices.every((choice) => /^(\d|[a-z]+)$/.test(choice));
  const actions: Action[] = [];
  if (item) {
    const { itemId } = item;
    for (const [at, value] of choices.entries()) {
      const run = async () => void (await api.labels.addLabels({ runId, labels: [{ itemId, value }] }));
      actions.push({ key: isDistinct ? must(initials[at]) : 'abcdefghijk'.charAt(at), name: value, run });
    }
    actions.push({
      key: 'x',
      name: 'Skip',
      run: async () => ({ skippedItemIds: [...skippedItemIds, itemId] }),
    });
  } else if (skippedItemIds.length > 0)
    actions.push({ key: 'r', name: 'Return to the skipped', run: async () => ({ skippedItemIds: [] }) });
  if (lastItemId) {
    const run = async () => {
      await api.labels.addLabels({ runId, labels: [{ itemId: lastItemId, withdraw: true }] });
      return { itemId: lastItemId };
    };
    actions.push({ key: 'u', name: 'Undo', run });
  }
  return actions;
}
