import type { ExecuteCall } from '../../schemas/calls.js';
import { digestJson, isObject, type Json } from '../../schemas/json.js';
import type { Snapshots } from './snapshots.js';

export const CUSTOM_EXECUTOR_EXCHANGE_SCHEMA_VERSION = 'omk.custom-executor-exchange/v1';

export function toCustomRequest(call: ExecuteCall, snapshots: Snapshots) {
  const { runId, executionPlanDigest, sampleId, variantId, trialIndex, attemptNumber } = call;
  const { workspace, mcpConfig, mockPlan } = snapshots;
  const allowedTools = call.controls?.allowedTools;
  const derive = (...parts: Json[]) => digestJson([executionPlanDigest, ...parts]);
  const trialId = derive('trial', variantId, sampleId, trialIndex);
  return {
    schemaVersion: CUSTOM_EXECUTOR_EXCHANGE_SCHEMA_VERSION,
    isolation: {
      sessionIsolationKey: derive('session', runId, variantId),
      runIsolationKey: derive('run', runId),
      trialIsolationKey: derive('trial-state', runId, trialId),
    },
    run: { runId, executionPlanDigest },
    trial: {
      sampleId,
      targetId: variantId,
      protocolId: 'omk.invoke/v1',
      input: call.input,
      executionContext: call.executionContext,
      targetConfig: toTargetConfig(call.config, snapshots),
      executionControl: {
        workspace: {
          workspaceMode: workspace ? 'copy-on-write-overlay' : 'not-required',
          descriptor: workspace,
        },
        tools: { toolPolicyKind: allowedTools ? 'allow-list' : 'runtime-default', allowedTools },
        mcp: { mcpMode: mcpConfig ? 'native-config' : 'not-required', descriptor: mcpConfig },
        mockInterception: {
          mockInterceptionMode: mockPlan ? 'pre-tool-call' : 'not-required',
          descriptor: mockPlan,
        },
      },
      trialIndex,
      trialId,
      executionCoordinateDigest: derive('coordinate', trialId),
      schedulingBlockId: derive('block', sampleId, trialIndex),
      samplingUnitIds: {},
      trialSeed: call.trialSeed,
    },
    attempt: { attemptId: derive('attempt', trialId, attemptNumber), attemptNumber },
    resources: snapshots.resources,
  };
}

/** The settings that the protocol names go to their places, and the rest to `behavior.config`. */
function toTargetConfig(config: Json, { artifact, mcpConfig }: Snapshots) {
  const { model, effort, allowedSkills, sandbox, ...rest } = isObject(config) ? config : {};
  const value = !isObject(config) ? config : Object.keys(rest).length > 0 ? rest : undefined;
  const inline = value === undefined ? undefined : { classification: 'sensitive', value };
  return {
    behavior: { artifact, mcpConfig, allowedSkills, sandbox, config: inline },
    runtime: { model, effort },
  };
}
