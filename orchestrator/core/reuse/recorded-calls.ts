import type { CallRecord } from '../../../schemas/record.js';
import type { ExecutionBundle } from '../../../schemas/report.js';
import { outputOf } from '../calls/capture.js';
import type { CallIdentity } from '../calls/operation.js';
import { must } from '../plan/checks.js';
import type { Shelf } from '../ports.js';
import { RecordedCosts } from './recorded-costs.js';

/** Earlier runs' calls by key. The records lie on a shelf, so only the keys are in memory. */
export class RecordedCalls {
  /** A source's origin could not be verified. */
  isUntrusted = false;
  /** The sources' executions that are whole. */
  readonly bundles: ExecutionBundle[] = [];
  readonly costs = new RecordedCosts();
  private readonly places = new Map<string, number>();
  /** By key: the other replies that judges gave, in case the one that stands is of no use. */
  private readonly spares = new Map<string, number[]>();
  /** By place: the run whose record it is. */
  private readonly runIds: string[] = [];

  constructor(private readonly shelf: Shelf) {}

  /** Keeps a record, which is not found until it is listed. Returns its place. */
  keep(text: string, runId: string): number {
    const place = this.shelf.put(text);
    this.runIds[place] = runId;
    return place;
  }

  at(place: number): CallRecord {
    const record: CallRecord = JSON.parse(this.shelf.get(place));
    record.reusedFrom ??= must(this.runIds[place]);
    return record;
  }

  /** Of two calls with one key, a success beats a failure, and otherwise the later one stands. */
  list(key: string, place: number): void {
    const rival = this.places.get(key);
    if (rival === undefined) return void this.places.set(key, place);
    const [own, other] = [this.at(place), this.at(rival)];
    const [best, spare] = rankOf(own) >= rankOf(other) ? [place, rival] : [rival, place];
    this.places.set(key, best);
    if (own.stage === 'evaluation' && !this.spares.get(key)?.push(spare)) this.spares.set(key, [spare]);
  }

  findCall({ key, seededKey, isUsable }: CallIdentity): CallRecord | undefined {
    const found = this.find(key) ?? (seededKey && this.find(seededKey()));
    const spares = this.spares.get(key);
    if (!found || !spares || !isUsable) return found;
    const givesScore = (record: CallRecord) =>
      record.callStatus === 'completed' && isUsable(outputOf(record) ?? null);
    return [found, ...spares.map((place) => this.at(place))].find(givesScore) ?? found;
  }

  find(key: string): CallRecord | undefined {
    const place = this.places.get(key);
    return place === undefined ? undefined : this.at(place);
  }
}

function rankOf({ attempts }: CallRecord): string {
  const { attemptStatus, late, startedAt } = must(attempts.at(-1));
  return `${Number(attemptStatus === 'completed' || late === true)} ${startedAt}`;
}
