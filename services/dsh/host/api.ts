// As much of dsh's interfaces as the plugin uses. It imports none of dsh's code, so it runs on the host's own.
import type { Json, JsonObject } from '../../../schemas/json.js';

export interface SessionHeader {
  id: string;
  createdAt: number;
  cwd?: string;
  parentSession?: string;
  origin?: 'subagent';
  /** How many of its events were copied from the session that it was forked from. */
  seedLength?: number;
}

export type SessionEvent = { type: string; seq: number; time: number; data: Json; ignorable?: true };

export interface Session {
  id: string;
  header: SessionHeader;
  append(type: string, data: JsonObject): void;
}

export type Selection = { provider: string; model: string; reasoningEffort?: string };

export interface Message {
  id: string;
  role: 'user';
  content: { type: 'text'; text: string }[];
  source: { kind: string };
}

export interface Agent {
  id: string;
  ctx: Context;
  session: Session;
  status: 'idle' | 'running';
  options: Partial<Selection>;
  followup(message: Message): void;
  cancel(cause: { kind: 'parent' }): void;
  whenIdle(): Promise<void>;
}

export interface AgentHandle {
  agent: Agent;
  dispose(): Promise<void>;
}

export interface Persistence {
  /** The directory of the logs, where they are files. */
  root?: string;
  listSnapshots(signal?: AbortSignal): Promise<{ header: SessionHeader; revision: unknown }[]>;
  inspect(id: string, signal?: AbortSignal): Promise<{ events: readonly SessionEvent[] }>;
}

export interface Invocation {
  agent: Agent;
  rawInput: string;
  signal: AbortSignal;
}

export type CommandResult = { kind: 'success' | 'error'; text: string };

export interface ToolExecution {
  name: string;
  arguments: Json;
  agent?: Agent;
}

/** What a profile may lack. */
interface OptionalServices {
  agentPresets: {
    composedPreset(agent: Context): string | undefined;
    composeFrom(agent: Context, parent: Context): void;
  };
  apiProxy: {
    sessions: {
      models(request: {
        rpcId: string;
        payload: { sessionId: string };
      }): Promise<{ result: { value?: { current: Selection } } }>;
    };
  };
  approval: object;
  sandbox: { confine(argv: readonly string[], policy: { sessionId?: string }): unknown };
  sandboxPolicy: { resolve(request: { session: Session }): { mode: string } };
  sessionPersistence: Persistence;
}

type Step = { kind: 'reject' } | { kind: 'enter'; messages: Message[] };

interface Events {
  'session/created'(session: Session): void;
  'session/event'(session: Session, event: SessionEvent): void;
  'agent/request'(payload: unknown, next: () => Promise<Selection>): Promise<Selection>;
  'subagent/start'(run: { runId: string; id: string }): void;
  'subagent/end'(run: { runId: string }): void;
  'agent/pre-step'(payload: { agent: Agent }, next: () => Promise<Step>): Promise<Step>;
}

type Undo = () => void;

export interface Context {
  /** In an agent's own context. */
  agent: Agent;
  agents: {
    get(id: string): Agent | undefined;
    create(options: {
      sessionId: string;
      meta: Omit<SessionHeader, 'id' | 'createdAt'> & { agentPreset?: string };
      agentOptions: Selection & { maxTokens?: number };
      signal: AbortSignal;
      setup(agent: Context): void;
    }): Promise<AgentHandle>;
  };
  commands: {
    register(command: {
      name: string;
      description: string;
      input: { hint: string };
      handler(invocation: Invocation): Promise<CommandResult>;
    }): Undo;
  };
  systemPrompt: {
    section(section: { name: string; order: number; text: string; complete: true }): Undo;
    variable(name: string, read: () => string): Undo;
    suppressRuntimeContext(): Undo;
    assemble(context: { agent: Agent; scope: Agent }): Promise<{ tools: Json[] }>;
  };
  tools: {
    schemas(agent: Agent): { name: string }[];
    restrict(filter: { allow: string[] } | { deny: string[] }): Undo;
    /** A returned text denies the call, and is shown to the model. */
    guard(check: (call: ToolExecution) => string | undefined): Undo;
  };
  get<Name extends keyof OptionalServices>(name: Name): OptionalServices[Name] | undefined;
  on<Name extends keyof Events>(name: Name, listener: Events[Name], options?: { prepend: boolean }): Undo;
  /** What `start` returns is called when the plugin is unloaded. */
  effect(start: () => () => unknown): void;
}
